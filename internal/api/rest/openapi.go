package rest

import (
	"cmp"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"time"
)

const openAPIPath = "/openapi.json"

type object = map[string]any

func init() {
	describeOnce := sync.OnceValue(openAPI)
	register(route{pattern: "GET " + openAPIPath, summary: "Describe this API", reply: object{}, handle: func(c call) error {
		return c.reply(describeOnce())
	}})
}

// fieldTypes gives a value of the type of each field that a [shape] may name. One that is not here may hold anything.
var fieldTypes = object{
	"name": "", "description": "", "query": "", "type": "", "virtual_instance_id": "", "engine": "", "collections": []string{},
	"sql": &sqlRequest, "async_options": &asyncRequest,
	"parameters": []*shape{&parameterRequest}, "default_parameters": []*shape{&parameterRequest},
	"async": false, "paginate": false, "generate_warnings": false, "is_public": false,
	"timeout_ms": 0, "client_timeout_ms": 0, "debug_threshold_ms": 0, "max_initial_results": 0, "default_row_limit": 0,
	"initial_paginate_response_doc_count": 0, "retention_secs": 0, "shards": 0,
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// openAPI derives an OpenAPI 3.0 description from the routes.
func openAPI() object {
	paths := map[string]object{}
	for _, r := range routes {
		method, path := r.split()
		if path = strings.TrimSuffix(path, "{$}"); paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = r.operation(path)
	}
	return object{
		"openapi":  "3.0.3",
		"info":     object{"title": "Basalt", "version": "v1", "license": object{"name": "Apache-2.0"}},
		"paths":    paths,
		"security": []object{{"key": []string{}}},
		"components": object{
			"securitySchemes": object{"key": object{"type": "apiKey", "in": "header", "name": "Authorization", "description": "ApiKey, a space and the key."}},
			"responses":       object{"Error": object{"description": "A failure.", "content": jsonContent(schemaOf(Error{}, true))}},
		},
	}
}

func jsonContent(schema object) object { return object{"application/json": object{"schema": schema}} }

var notInID = regexp.MustCompile(`[^a-z]+`)

func (r *route) operation(path string) object {
	text, parameters := object{"type": "string"}, []object{}
	for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": text})
	}
	for _, name := range r.query {
		parameters = append(parameters, object{"name": name, "in": "query", "schema": text})
	}
	content := object{"text/plain": object{"schema": text}}
	if media, ok := r.reply.(string); ok {
		content = object{media: object{"schema": object{"type": "string", "format": "binary"}}}
	} else if r.reply != nil {
		content = jsonContent(schemaOf(r.reply, true))
	}
	op := object{
		"operationId": strings.Trim(notInID.ReplaceAllString(strings.ToLower(r.pattern), "_"), "_"),
		"summary":     r.summary,
		"parameters":  parameters,
		"responses":   object{"200": object{"description": "Success.", "content": content}, "default": object{"$ref": "#/components/responses/Error"}},
	}
	if r.body != nil {
		op["requestBody"] = object{"content": jsonContent(schemaOf(r.body, false))}
	}
	if !strings.HasPrefix(path, Prefix) {
		op["security"] = []object{}
	}
	return op
}

// schemaOf describes a shape, or the JSON of a value's type. In a reply, the fields that are always sent are required.
func schemaOf(sample any, reply bool) object {
	switch s := sample.(type) {
	case nil:
		return object{"nullable": true}
	case []*shape:
		return object{"type": "array", "items": schemaOf(s[0], reply)}
	case *shape:
		properties := object{}
		for _, name := range s.known {
			if properties[name] = schemaOf(fieldTypes[name], reply); s.inner[name] != nil {
				properties[name] = schemaOf(s.inner[name], reply)
			}
		}
		return object{"type": "object", "properties": properties}
	}
	return schemaOfType(reflect.TypeOf(sample), reply)
}

func schemaOfType(t reflect.Type, reply bool) object {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case kind == reflect.Interface || t == reflect.TypeFor[json.RawMessage]():
		return schemaOf(nil, reply)
	case kind == reflect.Pointer:
		schema := schemaOfType(t.Elem(), reply)
		schema["nullable"] = true
		return schema
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return object{"type": "string", "format": "byte"}
	case kind == reflect.Slice || kind == reflect.Array:
		return object{"type": "array", "items": schemaOfType(t.Elem(), reply)}
	case kind == reflect.Map:
		return object{"type": "object", "additionalProperties": schemaOfType(t.Elem(), reply)}
	case kind == reflect.Struct:
		return schemaOfStruct(t, reply)
	}
	names := map[reflect.Kind]string{reflect.String: "string", reflect.Bool: "boolean", reflect.Float64: "number"}
	return object{"type": cmp.Or(names[t.Kind()], "integer")}
}

func schemaOfStruct(t reflect.Type, reply bool) object {
	properties, required := object{}, []string(nil)
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		if properties[name] = schemaOfType(f.Type, reply); options == "string" {
			properties[name] = object{"type": "string"}
		}
		inOptionalPart := len(f.Index) > 1 && t.Field(f.Index[0]).Type.Kind() == reflect.Pointer
		if reply && !strings.HasPrefix(options, "omit") && !inOptionalPart {
			required = append(required, name)
		}
	}
	schema := object{"type": "object", "properties": properties}
	if required != nil {
		schema["required"] = required
	}
	return schema
}
