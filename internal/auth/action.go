package auth

import (
	"maps"
	"slices"
	"strings"
)

// Action is something that a role may allow, or with several bits set, all of several things. Stored roles hold names,
// so the bits may change.
type Action uint64

// The actions, which are Rockset's.
const (
	// Actions on the whole database.

	GetOrg Action = 1 << iota
	GetCurrentUser
	InviteUser
	DeleteUser
	ListUsers
	UpdateSettings
	GetMetrics
	CreateVI
	UpdateAnyVI
	ListVI
	CreateWorkspace
	ListWorkspaces
	CreateIntegration
	DeleteIntegration
	ListIntegrations
	ExportData
	UpdateResourceOwner
	CreateAPIKey
	CreateRole
	UpdateRole
	DeleteRole
	ListRoles
	GrantRevokeRole
	CreateQueryLogsCollection
	CreateIngestLogsCollection
	UpdateDefaultVI

	// Actions on a workspace.

	DeleteWorkspace
	QueryData
	WriteData
	ListResources
	CreateCollection
	UpdateCollection
	DeleteCollection
	CreateAlias
	DeleteAlias
	CreateView
	DeleteView
	CreateQueryLambda
	DeleteQueryLambda
	ExecuteQueryLambda
	CreateScheduledLambda
	DeleteScheduledLambda
	CreateSnapshot
	CreateSimilarityIndex
	DeleteSimilarityIndex

	// Actions on an integration.

	UseIntegration

	// Actions on a virtual instance.

	QueryVI
	UpdateVI
	SuspendResumeVI
	DeleteVI

	lastAction
)

const (
	everything       = lastAction - 1
	globalActions    = DeleteWorkspace - 1
	workspaceActions = UseIntegration - DeleteWorkspace
	instanceActions  = lastAction - QueryVI

	// wholeCollection is what a row policy takes away in its workspace: a write can replace any row, seen or not.
	wholeCollection = WriteData | UpdateCollection | DeleteCollection | CreateSnapshot | CreateSimilarityIndex |
		DeleteSimilarityIndex
	// oversight is what a row policy takes away everywhere, since it could lift the policy or show what it hides.
	oversight = InviteUser | DeleteUser | CreateRole | UpdateRole | DeleteRole | GrantRevokeRole | UpdateResourceOwner |
		UpdateSettings | CreateQueryLogsCollection | CreateIngestLogsCollection
)

var actionNames = map[string]Action{
	"ALL_GLOBAL_ACTIONS":      globalActions,
	"ALL_WORKSPACE_ACTIONS":   workspaceActions,
	"ALL_INTEGRATION_ACTIONS": UseIntegration,
	"ALL_VI_ACTIONS":          instanceActions,

	"GET_ORG_GLOBAL":                       GetOrg,
	"GET_CURRENT_USER_GLOBAL":              GetCurrentUser,
	"INVITE_USER_GLOBAL":                   InviteUser,
	"DELETE_USER_GLOBAL":                   DeleteUser,
	"LIST_USERS_GLOBAL":                    ListUsers,
	"UPDATE_SETTINGS_GLOBAL":               UpdateSettings,
	"GET_METRICS_GLOBAL":                   GetMetrics,
	"CREATE_VI_GLOBAL":                     CreateVI,
	"UPDATE_VI_GLOBAL":                     UpdateAnyVI,
	"LIST_VI_GLOBAL":                       ListVI,
	"CREATE_WS_GLOBAL":                     CreateWorkspace,
	"LIST_WS_GLOBAL":                       ListWorkspaces,
	"CREATE_INTEGRATION_GLOBAL":            CreateIntegration,
	"DELETE_INTEGRATION_GLOBAL":            DeleteIntegration,
	"LIST_INTEGRATIONS_GLOBAL":             ListIntegrations,
	"EXPORT_DATA_GLOBAL":                   ExportData,
	"UPDATE_RESOURCE_OWNER_GLOBAL":         UpdateResourceOwner,
	"CREATE_API_KEY_GLOBAL":                CreateAPIKey,
	"CREATE_ROLE_GLOBAL":                   CreateRole,
	"UPDATE_ROLE_GLOBAL":                   UpdateRole,
	"DELETE_ROLE_GLOBAL":                   DeleteRole,
	"LIST_ROLES_GLOBAL":                    ListRoles,
	"GRANT_REVOKE_ROLE_GLOBAL":             GrantRevokeRole,
	"CREATE_QUERY_LOGS_COLLECTION_GLOBAL":  CreateQueryLogsCollection,
	"CREATE_INGEST_LOGS_COLLECTION_GLOBAL": CreateIngestLogsCollection,
	"UPDATE_DEPLOYMENT_DEFAULT_QUERY_VI":   UpdateDefaultVI,

	"DELETE_WS":                  DeleteWorkspace,
	"QUERY_DATA_WS":              QueryData,
	"WRITE_DATA_WS":              WriteData,
	"LIST_RESOURCES_WS":          ListResources,
	"CREATE_COLLECTION_WS":       CreateCollection,
	"UPDATE_COLLECTION_WS":       UpdateCollection,
	"DELETE_COLLECTION_WS":       DeleteCollection,
	"CREATE_ALIAS_WS":            CreateAlias,
	"DELETE_ALIAS_WS":            DeleteAlias,
	"CREATE_VIEW_WS":             CreateView,
	"DELETE_VIEW_WS":             DeleteView,
	"CREATE_QUERY_LAMBDA_WS":     CreateQueryLambda,
	"DELETE_QUERY_LAMBDA_WS":     DeleteQueryLambda,
	"EXECUTE_QUERY_LAMBDA_WS":    ExecuteQueryLambda,
	"CREATE_SCHEDULED_LAMBDA_WS": CreateScheduledLambda,
	"DELETE_SCHEDULED_LAMBDA_WS": DeleteScheduledLambda,
	"CREATE_SNAPSHOT_WS":         CreateSnapshot,
	"CREATE_SIMILARITY_INDEX_WS": CreateSimilarityIndex,
	"DELETE_SIMILARITY_INDEX_WS": DeleteSimilarityIndex,

	"CREATE_COLLECTION_INTEGRATION": UseIntegration,

	"QUERY_VI":          QueryVI,
	"UPDATE_VI":         UpdateVI,
	"SUSPEND_RESUME_VI": SuspendResumeVI,
	"DELETE_VI":         DeleteVI,

	// Roles carried over from Rockset may hold these, which allow nothing here.
	"GET_BILLING_GLOBAL":                  0,
	"UPDATE_BILLING_GLOBAL":               0,
	"CREATE_NETWORK_CONFIGURATION_GLOBAL": 0,
	"DELETE_NETWORK_CONFIGURATION_GLOBAL": 0,
	"LIST_NETWORK_CONFIGURATIONS_GLOBAL":  0,
}

// names lists the single actions in a.
func (a Action) names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(actionNames)), func(name string) bool {
		return actionNames[name]&a == 0 || strings.HasPrefix(name, "ALL_")
	})
}

func (a Action) String() string { return strings.Join(a.names(), ", ") }
