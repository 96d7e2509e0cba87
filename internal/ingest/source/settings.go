package source

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/basalt-db/basalt/internal/fault"
)

// Hidden stands for a secret wherever one would be shown.
const Hidden = "********"

// A Secret is a setting of an integration that is never shown again. Convert it to a string to use it.
type Secret string

func (Secret) String() string { return Hidden }

// decode reads a block strictly. Its errors quote no value, since one may be a secret.
func decode[T any](block []byte) (any, error) {
	var into T
	if err := json.Unmarshal(block, &into, json.RejectUnknownMembers(true)); err != nil {
		wrong, ok := errors.AsType[*json.SemanticError](err)
		if !ok {
			return nil, fault.New(fault.Invalid, "the settings are not valid JSON")
		}
		name := strings.Join(slices.Collect(wrong.JSONPointer.Tokens()), ".")
		switch {
		case errors.Is(err, json.ErrUnknownName):
			return nil, fault.New(fault.Invalid, "there is no setting %.80q", name)
		case fault.KindOf(err) == fault.Invalid:
			return nil, fault.New(fault.Invalid, "%s: %v", name, wrong.Err)
		}
		return nil, fault.New(fault.Invalid, "%s has a value of the wrong type", cmp.Or(name, "the block"))
	}
	if v, ok := any(&into).(interface{ Validate() error }); ok {
		if err := v.Validate(); err != nil {
			return nil, Explain(err, scrubber(into))
		}
	}
	return into, nil
}

// conceal returns settings as JSON without their secrets, and the secrets.
func conceal(settings any) (shown []byte, secrets []string, err error) {
	shown, err = json.Marshal(settings, json.OmitZeroStructFields(true), json.WithMarshalers(
		json.MarshalToFunc(func(e *jsontext.Encoder, s Secret) error {
			secrets = append(secrets, string(s))
			return e.WriteToken(jsontext.String(Hidden))
		})))
	return shown, secrets, err
}

// Conceal checks an integration's block, and returns it without its secrets.
func (d *Driver) Conceal(integration []byte) ([]byte, error) {
	given, err := d.integration(integration)
	if err != nil {
		return nil, err
	}
	shown, _, err := conceal(given)
	return shown, err
}

// inner finds the password in a connection string of any common form.
var inner = regexp.MustCompile(`(?i)^(?:[\w+]+://)?[^:/@]*:(.+)@|(?:password|key|signature)=([^;&\s]+)`)

// scrubber returns a function that hides the secrets of some settings, which libraries like to quote in errors.
func scrubber(settings any) func(string) string {
	_, secrets, _ := conceal(settings) // They came from JSON.
	for _, secret := range secrets {
		for _, m := range inner.FindAllStringSubmatch(secret, -1) {
			plain, _ := url.PathUnescape(m[1] + m[2])
			secrets = append(secrets, m[1]+m[2], plain)
		}
	}
	var pairs []string
	for _, secret := range secrets {
		if len(secret) > 3 { // Hiding a shorter one would only point at it.
			pairs = append(pairs, secret, Hidden)
		}
	}
	return strings.NewReplacer(pairs...).Replace
}
