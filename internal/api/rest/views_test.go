package rest

import "regexp"

func init() {
	modified := masks[0]
	modified.pattern, modified.with = regexp.MustCompile(`"modified_at":"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"`), `"modified_at":TIME`
	masks = append(masks, modified)
}
