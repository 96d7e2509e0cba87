package rest

import (
	"time"

	"github.com/basalt-db/basalt/internal/auth"
)

func init() {
	register(route{pattern: "GET " + Prefix, handle: getOrganization, summary: "Describe the organization", reply: data[organizationBody]{}})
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
