package rest

import (
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
)

// mainInstance names the one virtual instance, which is the server itself. Every collection is mounted on it.
const mainInstance = "main"

func init() {
	const instance = "virtualinstances/{instance}"
	register(
		route{pattern: "GET " + Prefix, handle: getOrganization, summary: "Describe the organization", reply: data[organizationBody]{}},
		route{pattern: "GET deploymentsettings", handle: getDeployment, summary: "Name the default virtual instance", reply: data[map[string]string]{}},
		route{pattern: "GET virtualinstances", handle: listInstances, summary: "List virtual instances", reply: data[[]instanceBody]{}},
		route{pattern: "GET " + instance, handle: onMain(getInstance), summary: "Describe a virtual instance", reply: data[instanceBody]{}},
		route{pattern: "GET " + instance + "/queries", handle: onMain(listQueries), summary: "List an instance's running queries", reply: data[[]queryInfoBody]{}},
		route{pattern: "POST " + instance + "/queries", handle: onMain(query), summary: "Run SQL on an instance", body: &queryRequest, reply: queryBody{}},
		route{pattern: "GET " + instance + "/mounts", handle: onMain(listMounts), summary: "List an instance's mounts", reply: data[[]mountBody]{}},
		route{pattern: "GET " + instance + "/mounts/{mount}", handle: onMain(getMount), summary: "Describe a mount", reply: data[mountBody]{}},
		route{pattern: "POST " + instance + "/mounts/{mount}/offsets/commit", handle: onMain(postFence), summary: "Ask whether writes are visible on a mount", body: fenceRequest{}, reply: fenceReply{}},
	)
}

func (c call) instanceID() (id, rrn string) {
	id = uuid.MustParse(c.server.DB.Keys().ID()).String()
	return id, "rrn:vi:basalt:" + id
}

func (c call) checkInstance(given string) error {
	if id, rrn := c.instanceID(); given != id && given != rrn && given != mainInstance {
		return fault.New(fault.NotFound, "virtual instance %.100q does not exist; the only one is %s", given, mainInstance)
	}
	return nil
}

// onMain checks the instance in a path, and lets a mount stand for its collection.
func onMain(handle func(call) error) func(call) error {
	return func(c call) error {
		if err := c.checkInstance(c.r.PathValue("instance")); err != nil {
			return err
		}
		workspace, collection, _ := strings.Cut(c.r.PathValue("mount"), ".")
		c.r.SetPathValue("ws", workspace)
		c.r.SetPathValue("collection", collection)
		return handle(c)
	}
}

type clusterBody struct {
	ID   string `json:"id"`
	Type string `json:"cluster_type"`
	URL  string `json:"apiserver_url"`
}

type organizationBody struct {
	ID        string        `json:"id"`
	Name      string        `json:"display_name"`
	CreatedAt time.Time     `json:"created_at"`
	Clusters  []clusterBody `json:"clusters"`
}

func getOrganization(c call) error {
	org, err := c.session.Organization(auth.GetOrg)
	return c.replyData(organizationBody{org.ID, "Basalt", org.CreatedAt, []clusterBody{{"basalt", "PUBLIC", c.origin()}}}, err)
}

type instanceBody struct {
	ID        string    `json:"id"`
	RRN       string    `json:"rrn"`
	Name      string    `json:"name"`
	State     string    `json:"state"`
	Default   bool      `json:"default_vi"`
	MountType string    `json:"mount_type"`
	CreatedAt time.Time `json:"created_at"`
	ResumedAt time.Time `json:"resumed_at"`
}

func (c call) instance() (instanceBody, error) {
	org, err := c.session.Organization(auth.ListVI)
	id, rrn := c.instanceID()
	return instanceBody{id, rrn, mainInstance, "ACTIVE", true, "LIVE", org.CreatedAt, org.StartedAt}, err
}

func getInstance(c call) error { return c.replyData(c.instance()) }

func listInstances(c call) error {
	only, err := c.instance()
	return c.replyData([]instanceBody{only}, err)
}

func getDeployment(c call) error {
	only, err := c.instance()
	return c.replyData(map[string]string{"default_query_vi": only.RRN}, err)
}

type mountBody struct {
	ID          string    `json:"id"`
	RRN         string    `json:"rrn"`
	Path        string    `json:"collection_path"`
	InstanceID  string    `json:"virtual_instance_id"`
	InstanceRRN string    `json:"virtual_instance_rrn"`
	Type        string    `json:"type"`
	State       string    `json:"state"`
	CreatedAt   time.Time `json:"created_at"`
}

func (c call) showMount(of db.Collection) mountBody {
	id, rrn := c.instanceID()
	return mountBody{of.ID, "rrn:mnt:basalt:" + of.ID, of.Workspace + "." + of.Name, id, rrn, "LIVE", "ACTIVE", of.CreatedAt}
}

func listMounts(c call) error {
	all, err := c.session.Collections(c.r.Context(), "")
	return c.replyData(showAll(all, c.showMount), err)
}

func getMount(c call) error {
	info, err := c.session.Collection(c.collection())
	return c.replyData(c.showMount(info), err)
}
