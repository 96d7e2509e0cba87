package rest

// writtenBody describes what [call.replyWritten] sends.
type writtenBody struct {
	Data []struct {
		Collection string  `json:"_collection"`
		ID         *string `json:"_id"`
		Status     string  `json:"status"`
		Error      *Error  `json:"error"`
		PatchID    *string `json:"patch_id"`
	} `json:"data"`
	LastOffset string `json:"last_offset"`
}

func init() {
	const collection = "ws/{ws}/collections/{collection}"
	documents := data[[]map[string]any]{}
	register(
		route{pattern: "POST " + collection + "/docs", handle: addDocuments, summary: "Add documents", body: documents, reply: writtenBody{}},
		route{pattern: "DELETE " + collection + "/docs", handle: deleteDocuments, summary: "Delete documents", body: documents, reply: writtenBody{}},
		route{pattern: "POST " + collection + "/load", handle: load, summary: "Load a stream of documents", body: []map[string]any{}, reply: LoadReply{}},
	)
}
