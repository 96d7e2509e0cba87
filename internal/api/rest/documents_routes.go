package rest

import "github.com/basalt-db/basalt/internal/db"

// writtenBody describes what [call.replyWritten] sends.
type writtenBody struct {
	Data []struct {
		Collection string  `json:"_collection"`
		ID         *string `json:"_id"`
		Status     string  `json:"status"`
		Error      *Error  `json:"error"`
		Ignored    bool    `json:"ignored,omitzero"`
		PatchID    *string `json:"patch_id"`
	} `json:"data"`
	LastOffset string `json:"last_offset"`
}

func init() {
	const collection = "ws/{ws}/collections/{collection}"
	documents := data[[]map[string]any]{}
	register(
		route{pattern: "POST " + collection + "/docs", handle: writeDocuments(db.WriteOptions{Op: db.OpPut}, "ADDED"), summary: "Add documents", body: documents, reply: writtenBody{}},
		route{pattern: "DELETE " + collection + "/docs", handle: writeDocuments(db.WriteOptions{Op: db.OpDelete}, "DELETED"), summary: "Delete documents", body: documents, reply: writtenBody{}},
		route{pattern: "PATCH " + collection + "/docs", handle: writeDocuments(db.WriteOptions{Op: db.OpPatch}, patched), summary: "Patch documents", body: documents, reply: writtenBody{}},
		route{pattern: "POST " + collection + "/offsets/commit", handle: postFence, summary: "Ask whether writes are visible", body: fenceRequest{}, reply: fenceReply{}},
		route{pattern: "GET " + collection + "/offsets/commit", handle: getFence, summary: "Ask whether a write is visible", query: []string{"fence"}, reply: fenceReply{}},
	)
}
