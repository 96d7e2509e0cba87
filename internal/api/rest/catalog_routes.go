package rest

func init() {
	const collection = "ws/{ws}/collections/{collection}"
	workspace, one, all := data[workspaceBody]{}, data[collectionBody]{}, data[[]collectionBody]{}
	register(
		route{pattern: "GET ws", handle: listWorkspaces, summary: "List workspaces", reply: data[[]workspaceBody]{}},
		route{pattern: "POST ws", handle: createWorkspace, summary: "Create a workspace", body: &workspaceRequest, reply: workspace},
		route{pattern: "GET ws/{ws}", handle: getWorkspace, summary: "Describe a workspace", reply: workspace},
		route{pattern: "DELETE ws/{ws}", handle: deleteWorkspace, summary: "Delete a workspace", reply: workspace},
		route{pattern: "GET collections", handle: listCollections, summary: "List all collections", reply: all},
		route{pattern: "GET ws/{ws}/collections", handle: listCollections, summary: "List a workspace's collections", reply: all},
		route{pattern: "POST ws/{ws}/collections", handle: createCollection, summary: "Create a collection", body: &collectionRequest, reply: one},
		route{pattern: "GET " + collection, handle: getCollection, summary: "Describe a collection", reply: one},
		route{pattern: "PUT " + collection, handle: updateCollection, summary: "Change a collection's settings", body: &collectionUpdate, reply: one},
		route{pattern: "DELETE " + collection, handle: deleteCollection, summary: "Delete a collection", reply: one},
	)
}
