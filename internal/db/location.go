package db

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// A location is an integration with a URL, to which those who use it are confined.

const locationField = "location_url"

type locationRow struct {
	Name        string    `json:"location_name"`
	Source      string    `json:"source"`
	URL         string    `json:"url"`
	Description string    `json:"description"`
	Owner       string    `json:"location_owner"`
	Created     time.Time `json:"created"`
}

func init() {
	handle((*run).location)
	defineSystem("locations", (*run).locationRows)
	defineVirtual(Name{Workspace: informationSchema, Name: "locations"}, virtualOf((*run).locationRows))
}

func (r *run) locationRows() (rows []locationRow, err error) {
	if r.listing {
		return nil, nil
	}
	all, err := r.session.Integrations(&r.ctx)
	for _, in := range all {
		if in.URL != "" {
			source := "CLOUD_STORAGE"
			if in.Kind == "s3" {
				source = "AMAZON_S3"
			}
			rows = append(rows, locationRow{in.Name, source, in.URL, in.Description, in.CreatedBy, in.CreatedAt})
		}
	}
	return rows, err
}

// findLocation is for those who have been allowed to know whether it exists.
func (d *DB) findLocation(ctx context.Context, name string) (*catalog.Integration, error) {
	in, err := d.catalog.Integration(ctx, name)
	if fault.KindOf(err) == fault.NotFound || err == nil && in.URL == "" {
		err = fault.New(fault.NotFound, "location %.120q does not exist", name)
	}
	return &in, err
}

// enterLocation takes the option that names a location, if there is one, and sets the URL from it.
func (t *transfer) enterLocation() (err error) {
	name := t.take("location")
	if name == "" {
		return nil
	} else if t.url != "" || t.options["integration"] != "" {
		return fault.New(fault.Invalid, "a location has its own URL and credentials")
	} else if err := t.session.allow(auth.UseIntegration, name); err != nil {
		return err
	}
	t.via, err = t.db.findLocation(&t.ctx, name)
	t.url = t.via.URL
	return err
}

func (r *run) location(s *syntax.LocationCommand) error {
	name, needs := s.Name.Text, auth.CreateIntegration
	if s.Verb() == "DROP" {
		needs = auth.DeleteIntegration
	}
	if err := r.session.allow(needs, ""); err != nil {
		return err
	}
	old, err := r.db.findLocation(&r.ctx, name)
	if s.Verb() == "CREATE" && (!s.Replace || fault.KindOf(err) == fault.NotFound) {
		old, err = nil, nil
	}
	var request value.Value
	switch {
	case err != nil:
		return r.excuse(err, fault.NotFound, s.Excused)
	case s.Verb() == "DROP":
		_, err = r.session.DeleteIntegration(&r.ctx, name)
	case s.NewName.Text != "":
		err = r.session.renameLocation(&r.ctx, name, s.NewName.Text)
	default:
		if request, err = r.locationRequest(s, old); err == nil && old == nil {
			_, err = r.session.CreateIntegration(&r.ctx, request)
			return r.excuse(err, fault.Exists, s.Excused)
		} else if err == nil {
			_, err = r.session.UpdateIntegration(&r.ctx, name, request)
		}
	}
	return err
}

// locationRequest makes the request for an integration from Firebolt's settings.
func (r *run) locationRequest(s *syntax.LocationCommand, old *catalog.Integration) (_ value.Value, err error) {
	with, err := r.settings(s.With)
	if err != nil {
		return value.Value{}, err
	}
	given, creates := map[string]value.Value{}, s.Verb() == "CREATE"
	if creates {
		given["name"], given["description"], given["is_write_enabled"] = value.NewString(s.Name.Text), value.NewString(""), value.NewBool(true)
	}
	var credentials []Setting
	var url, source string
	for _, setting := range with {
		switch setting.Key = cmp.Or(optionNames[setting.Key], setting.Key); {
		case setting.Key == syntax.NoCredentials:
			credentials = []Setting{}
		case isCredential(setting.Key):
			credentials = append(credentials, setting)
		case setting.Key == "url" && setting.Value.Kind() == value.String:
			url, given[locationField] = setting.Value.Text(), setting.Value
		case setting.Key == "source":
			source = strings.ToUpper(string(value.AppendText(nil, setting.Value)))
		case setting.Key == "description" || setting.Key == "is_write_enabled":
			given[setting.Key] = setting.Value
		default:
			return value.Value{}, fault.New(fault.Invalid, "%.40q is not a setting of a location; it has SOURCE, URL, CREDENTIALS, DESCRIPTION and IS_WRITE_ENABLED", setting.Key)
		}
	}
	if !creates {
		url = cmp.Or(url, old.URL)
	}
	kind, _, err := splitURL(url)
	switch {
	case !slices.Contains([]string{"", "CLOUD_STORAGE", "AMAZON_S3"}, source):
		err = fault.New(fault.Unsupported, "the SOURCE of a location is CLOUD_STORAGE or AMAZON_S3")
	case url == "":
		err = fault.New(fault.Invalid, "a location needs a URL")
	case source == "AMAZON_S3" && kind != "s3":
		err = fault.New(fault.Invalid, "the URL of an AMAZON_S3 location starts with s3://")
	case creates || credentials != nil:
		given[kind] = blockOf(credentials)
	}
	var members []value.Member
	for key, v := range given {
		members = append(members, value.Member{Key: key, Value: v})
	}
	return value.NewObject(members), err
}

// checkLocation refuses a URL that an integration of some kind cannot have.
func checkLocation(url, kind string) error {
	own, rest, err := splitURL(url)
	bucket, _, _ := strings.Cut(rest, "/")
	switch {
	case err != nil:
	case own != kind:
		err = fault.New(fault.Invalid, "the URL is for %s, but the credentials are for %s", own, kind)
	case rest == "" || kind != "folder" && (bucket == "" || strings.ContainsAny(bucket, "@:")):
		err = fault.New(fault.Invalid, "the URL of a location is like s3://bucket/path/, with no password in it")
	}
	return err
}

// renameLocation needs what making one and dropping the other would.
func (s *Session) renameLocation(ctx context.Context, name, newName string) error {
	if err := s.allowBoth(auth.CreateIntegration|auth.DeleteIntegration, name); err != nil {
		return err
	}
	d := s.db
	d.ddl.Lock()
	defer d.ddl.Unlock()
	in, err := d.findLocation(ctx, name)
	var block []byte
	if err == nil {
		block, err = d.reveal(in)
	}
	if err == nil {
		in.Name, in.Sealed = newName, d.vault.seal("integration "+newName, block)
		err = d.catalog.RenameIntegration(ctx, name, *in)
	}
	s.audit(&err, "rename location", name+" to "+newName)
	return err
}
