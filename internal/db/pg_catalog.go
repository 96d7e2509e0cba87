package db

import (
	"maps"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// pgRow holds the columns of a catalog's row that differ from their defaults.
type pgRow map[string]any

// definePG adds a relation of pg_catalog or information_schema. Its columns are written name, name:type or
// name:type=default. The types are i for an integer, f for a float, b for a bool and a for an array; the rest are text.
// A bool is false unless given, and any other null. With no rows it stays empty, for Basalt has no such objects.
func definePG(workspace, name, columns string, rows func(r *run, all *pgObjects, add func(pgRow))) {
	var v virtual
	var defaults []value.Member
	for spec := range strings.FieldsSeq(columns) {
		spec, text, given := strings.Cut(spec, "=")
		column, letter, _ := strings.Cut(spec, ":")
		kind := map[string]value.Kind{"": value.String, "i": value.Int, "f": value.Float, "b": value.Bool, "a": value.Array}[letter]
		byDefault := value.NewNull()
		if given {
			byDefault, _ = value.TryCast(value.NewString(text), kind)
		} else if kind == value.Bool {
			byDefault = value.NewBool(false)
		}
		v.columns, defaults = append(v.columns, virtualColumn{column, kind}), append(defaults, value.Member{Key: column, Value: byDefault})
	}
	defaults = value.NewObject(defaults).Members()
	v.documents = func(r *run, add func(value.Value)) error {
		if rows == nil || r.listing {
			return nil
		}
		all, err := r.pgObjects()
		if err != nil {
			return err
		}
		members := slices.Clone(defaults)
		rows(r, all, func(row pgRow) {
			for i, m := range defaults {
				members[i] = m
				if x, ok := row[m.Key]; ok {
					members[i].Value = pgValue(x)
				}
			}
			add(value.NewSortedObject(members))
		})
		return r.ctx.Err()
	}
	defineVirtual(Name{Workspace: workspace, Name: name}, v)
}

// eachRelation makes the rows of a catalog from each relation of some kinds.
func eachRelation(kinds string, rows func(r *run, o *pgObject, add func(pgRow))) func(*run, *pgObjects, func(pgRow)) {
	return func(r *run, all *pgObjects, add func(pgRow)) {
		for _, o := range all.relations {
			if strings.Contains(kinds, o.kind) {
				rows(r, o, add)
			}
		}
	}
}

func fixedRows(rows ...pgRow) func(*run, *pgObjects, func(pgRow)) {
	return func(_ *run, _ *pgObjects, add func(pgRow)) {
		for _, row := range rows {
			add(row)
		}
	}
}

func init() {
	define := func(name, columns string, rows func(*run, *pgObjects, func(pgRow))) {
		definePG(pgCatalog, name, columns, rows)
	}
	define("pg_namespace", "oid:i nspname nspowner:i=10 nspacl:a", func(_ *run, all *pgObjects, add func(pgRow)) {
		for _, o := range all.namespaces {
			add(pgRow{"oid": o.oid, "nspname": o.Name.Name})
		}
	})
	define("pg_class", `oid:i relname relnamespace:i reltype:i=0 reloftype:i=0 relowner:i=10 relam:i relfilenode:i=0 reltablespace:i=0
		relpages:i reltuples:f relallvisible:i=0 reltoastrelid:i=0 relhasindex:b relisshared:b relpersistence=p relkind relnatts:i relchecks:i
		relhasrules:b relhastriggers:b relhassubclass:b relrowsecurity:b relforcerowsecurity:b relispopulated:b=true relreplident=d
		relispartition:b relrewrite:i=0 relfrozenxid:i=0 relminmxid:i=0 relacl:a reloptions:a relpartbound`,
		eachRelation("rvi", func(_ *run, o *pgObject, add func(pgRow)) {
			add(pgRow{"oid": o.oid, "relname": o.Name.Name, "relnamespace": o.namespace, "relkind": o.kind, "relam": map[string]int{"r": oidHeap, "i": oidBtree}[o.kind],
				"relpages": o.bytes >> 13, "reltuples": float64(o.documents), "relhasindex": o.index != nil, "relchecks": len(o.schema.Checks)})
		}))
	define("pg_attribute", `attrelid:i attname atttypid:i attstattarget:i=-1 attlen:i attnum:i attndims:i=0 attcacheoff:i=-1 atttypmod:i attbyval:b
		attalign=i attstorage=p attcompression= attnotnull:b atthasdef:b atthasmissing:b attidentity= attgenerated= attisdropped:b attislocal:b=true
		attinhcount:i=0 attcollation:i=0 attacl:a attoptions:a attfdwoptions:a attmissingval:a`,
		eachRelation("rv", func(r *run, o *pgObject, add func(pgRow)) {
			for i, c := range r.columnsOf(o) {
				row := pgRow{"attrelid": o.oid, "attname": c.Name, "atttypid": c.of.OID, "attlen": int(c.of.Size), "attnum": i + 1,
					"atttypmod": c.modifier(), "attnotnull": c.NotNull, "atthasdef": c.Default != ""}
				if c.Serial {
					row["attidentity"] = "d"
				}
				add(row)
				if at := slices.Index(o.schema.PrimaryKey, c.Name); at >= 0 {
					row["attrelid"], row["attnum"] = o.index.oid, at+1
					add(row)
				}
			}
		}))
	define("pg_attrdef", "oid:i adrelid:i adnum:i adbin", eachRelation("r", func(_ *run, o *pgObject, add func(pgRow)) {
		for i, c := range o.schema.Columns {
			if c.Default != "" {
				add(pgRow{"oid": o.oid + int64(i+1)<<31, "adrelid": o.oid, "adnum": i + 1, "adbin": c.Default})
			}
		}
	}))
	define("pg_index", `indexrelid:i indrelid:i indnatts:i indnkeyatts:i indisunique:b=true indnullsnotdistinct:b indisprimary:b=true indisexclusion:b
		indimmediate:b=true indisclustered:b indisvalid:b=true indcheckxmin:b indisready:b=true indislive:b=true indisreplident:b indkey:a
		indcollation:a indclass:a indoption:a indexprs indpred`, eachRelation("i", func(r *run, o *pgObject, add func(pgRow)) {
		key := r.keyOf(o.of)
		zeros := make([]int, len(key))
		add(pgRow{"indexrelid": o.oid, "indrelid": o.of.oid, "indnatts": len(key), "indnkeyatts": len(key), "indkey": key,
			"indcollation": zeros, "indclass": zeros, "indoption": zeros})
	}))
	define("pg_constraint", `oid:i conname connamespace:i contype condeferrable:b condeferred:b convalidated:b=true conrelid:i contypid:i=0
		conindid:i=0 conparentid:i=0 confrelid:i=0 confupdtype confdeltype confmatchtype conislocal:b=true coninhcount:i=0 connoinherit:b
		conkey:a confkey:a conpfeqop:a conppeqop:a conffeqop:a confdelsetcols:a conexclop:a conbin`,
		eachRelation("r", func(r *run, o *pgObject, add func(pgRow)) {
			for _, c := range o.constraints {
				row := pgRow{"oid": c.oid, "conname": c.Name.Name, "connamespace": o.namespace, "contype": c.kind, "conrelid": o.oid}
				if c.index != nil {
					row["conindid"], row["conkey"] = c.index.oid, r.keyOf(o)
				} else {
					row["conbin"] = strings.TrimPrefix(c.definition, "CHECK ")
				}
				add(row)
			}
		}))
	define("pg_description", "objoid:i classoid:i objsubid:i=0 description", func(_ *run, all *pgObjects, add func(pgRow)) {
		for _, o := range slices.Concat(all.namespaces, all.relations) {
			if o.description != "" {
				add(pgRow{"objoid": o.oid, "classoid": map[bool]int{true: oidNamespace, false: oidClass}[o.kind == "n"], "description": o.description})
			}
		}
	})
	define("pg_type", `oid:i typname typnamespace:i=11 typowner:i=10 typlen:i typbyval:b typtype=b typcategory typispreferred:b typisdefined:b=true
		typdelim=, typrelid:i=0 typsubscript typelem:i=0 typarray:i=0 typinput typoutput typreceive typsend typmodin typmodout typanalyze typalign=i
		typstorage=p typnotnull:b typbasetype:i=0 typtypmod:i=-1 typndims:i=0 typcollation:i=0 typdefaultbin typdefault typacl:a`,
		func(_ *run, _ *pgObjects, add func(pgRow)) {
			for _, oid := range slices.Sorted(maps.Keys(pgTypes)) {
				t := pgTypes[oid]
				row, stem := pgRow{"oid": oid, "typname": t.Name, "typlen": int(t.Size), "typcategory": t.variety}, t.Name
				if t.Elem != nil {
					row["typelem"], stem = t.Elem.OID, "array_"
				} else {
					row["typarray"] = t.array.OID
				}
				row["typinput"], row["typoutput"], row["typreceive"], row["typsend"] = stem+"in", stem+"out", stem+"recv", stem+"send"
				add(row)
			}
		})
	define("pg_database", `oid:i datname datdba:i=10 encoding:i=6 datlocprovider=c datistemplate:b datallowconn:b=true datconnlimit:i=-1
		datfrozenxid:i=0 datminmxid:i=0 dattablespace:i=1663 datcollate=C datctype=C daticulocale datcollversion datacl:a`,
		func(r *run, _ *pgObjects, add func(pgRow)) { add(pgRow{"oid": oidDatabase, "datname": r.database()}) })
	define("pg_roles", `oid:i rolname rolsuper:b rolinherit:b=true rolcreaterole:b rolcreatedb:b rolcanlogin:b=true rolreplication:b
		rolconnlimit:i=-1 rolpassword rolvaliduntil rolbypassrls:b rolconfig:a`,
		func(r *run, _ *pgObjects, add func(pgRow)) { add(pgRow{"oid": oidOwner, "rolname": r.session.user}) })
	define("pg_user", "usename usesysid:i=10 usecreatedb:b usesuper:b userepl:b usebypassrls:b passwd valuntil useconfig:a",
		func(r *run, _ *pgObjects, add func(pgRow)) { add(pgRow{"usename": r.session.user}) })
	define("pg_settings", "name setting unit category short_desc context=user vartype=string source=default boot_val reset_val",
		func(r *run, _ *pgObjects, add func(pgRow)) {
			for name, s := range pgSettings {
				text, _ := r.query.conn.get(name)
				add(pgRow{"name": s.name, "setting": text, "boot_val": s.value, "reset_val": r.query.conn.resetValue(name)})
			}
		})
	define("pg_get_keywords", "word catcode barelabel:b catdesc baredesc", func(_ *run, _ *pgObjects, add func(pgRow)) {
		for word, reserved := range syntax.Keywords() {
			row := pgRow{"word": strings.ToLower(word), "catcode": "U", "catdesc": "unreserved", "baredesc": "requires AS"}
			if reserved {
				row["catcode"], row["catdesc"] = "R", "reserved"
			}
			add(row)
		}
	})
	define("pg_am", "oid:i amname amhandler amtype",
		fixedRows(pgRow{"oid": oidHeap, "amname": "heap", "amtype": "t"}, pgRow{"oid": oidBtree, "amname": "btree", "amtype": "i"}))
	define("pg_tablespace", "oid:i spcname spcowner:i=10 spcacl:a spcoptions:a", fixedRows(pgRow{"oid": 1663, "spcname": "pg_default"}))
	define("pg_tables", "schemaname tablename tableowner tablespace hasindexes:b hasrules:b hastriggers:b rowsecurity:b",
		eachRelation("r", func(r *run, o *pgObject, add func(pgRow)) {
			add(pgRow{"schemaname": o.Workspace, "tablename": o.Name.Name, "tableowner": r.session.user, "hasindexes": o.index != nil})
		}))
	define("pg_views", "schemaname viewname viewowner definition", eachRelation("v", func(r *run, o *pgObject, add func(pgRow)) {
		add(pgRow{"schemaname": o.Workspace, "viewname": o.Name.Name, "viewowner": r.session.user, "definition": o.definition})
	}))
	define("pg_indexes", "schemaname tablename indexname tablespace indexdef", eachRelation("i", func(_ *run, o *pgObject, add func(pgRow)) {
		add(pgRow{"schemaname": o.Workspace, "tablename": o.of.Name.Name, "indexname": o.Name.Name, "indexdef": o.definition})
	}))
	define("pg_stat_user_tables", "relid:i schemaname relname n_live_tup:i", eachRelation("r", func(_ *run, o *pgObject, add func(pgRow)) {
		add(pgRow{"relid": o.oid, "schemaname": o.Workspace, "relname": o.Name.Name, "n_live_tup": o.documents})
	}))
	for name, columns := range map[string]string{
		"pg_auth_members":          "roleid:i member:i grantor:i admin_option:b",
		"pg_collation":             "oid:i collname collnamespace:i collowner:i collprovider collisdeterministic:b collencoding:i collcollate collctype",
		"pg_depend":                "classid:i objid:i objsubid:i refclassid:i refobjid:i refobjsubid:i deptype",
		"pg_enum":                  "oid:i enumtypid:i enumsortorder:f enumlabel",
		"pg_event_trigger":         "oid:i evtname evtevent evtowner:i evtfoid:i evtenabled evttags:a",
		"pg_extension":             "oid:i extname extowner:i extnamespace:i extrelocatable:b extversion extconfig:a extcondition:a",
		"pg_foreign_server":        "oid:i srvname srvowner:i srvfdw:i srvtype srvversion srvacl:a srvoptions:a",
		"pg_foreign_table":         "ftrelid:i ftserver:i ftoptions:a",
		"pg_inherits":              "inhrelid:i inhparent:i inhseqno:i inhdetachpending:b",
		"pg_language":              "oid:i lanname lanowner:i lanispl:b lanpltrusted:b",
		"pg_matviews":              "schemaname matviewname matviewowner tablespace hasindexes:b ispopulated:b definition",
		"pg_opclass":               "oid:i opcmethod:i opcname opcnamespace:i opcowner:i opcfamily:i opcintype:i opcdefault:b opckeytype:i",
		"pg_partitioned_table":     "partrelid:i partstrat partnatts:i partdefid:i partattrs:a",
		"pg_policies":              "schemaname tablename policyname permissive roles:a cmd qual with_check",
		"pg_policy":                "oid:i polname polrelid:i polcmd polpermissive:b polroles:a polqual polwithcheck",
		"pg_publication":           "oid:i pubname pubowner:i puballtables:b pubinsert:b pubupdate:b pubdelete:b pubtruncate:b pubviaroot:b",
		"pg_publication_namespace": "oid:i pnpubid:i pnnspid:i",
		"pg_publication_rel":       "oid:i prpubid:i prrelid:i prqual prattrs:a",
		"pg_range":                 "rngtypid:i rngsubtype:i rngmultitypid:i rngcollation:i rngsubopc:i",
		"pg_rewrite":               "oid:i rulename ev_class:i ev_type ev_enabled is_instead:b ev_qual ev_action",
		"pg_sequence":              "seqrelid:i seqtypid:i seqstart:i seqincrement:i seqmax:i seqmin:i seqcache:i seqcycle:b",
		"pg_shdescription":         "objoid:i classoid:i description",
		"pg_statistic_ext":         "oid:i stxrelid:i stxname stxnamespace:i stxowner:i stxstattarget:i stxkeys:a stxkind:a stxexprs",
		"pg_trigger":               "oid:i tgrelid:i tgparentid:i tgname tgfoid:i tgtype:i tgenabled tgisinternal:b tgconstraint:i",
		"pg_proc": `oid:i proname pronamespace:i proowner:i prolang:i prokind prosecdef:b proisstrict:b proretset:b provolatile pronargs:i
			prorettype:i proargtypes:a proallargtypes:a proargmodes:a proargnames:a prosrc proacl:a`,
	} {
		define(name, columns, nil)
	}
}

func init() {
	const table, constraint = "table_catalog table_schema table_name ", "constraint_catalog constraint_schema constraint_name "
	define := func(name, columns string, rows func(*run, *pgObjects, func(pgRow))) {
		definePG(informationSchema, name, columns, rows)
	}
	// about gives each row the names of its relation.
	about := func(kinds string, rows func(r *run, o *pgObject, add func(pgRow))) func(*run, *pgObjects, func(pgRow)) {
		return eachRelation(kinds, func(r *run, o *pgObject, add func(pgRow)) {
			rows(r, o, func(row pgRow) {
				row["table_catalog"], row["table_schema"], row["table_name"] = r.database(), o.Workspace, o.Name.Name
				row["constraint_catalog"], row["constraint_schema"], row["udt_catalog"] = r.database(), o.Workspace, r.database()
				add(row)
			})
		})
	}
	define("schemata", "catalog_name schema_name schema_owner default_character_set_catalog default_character_set_schema default_character_set_name sql_path",
		func(r *run, all *pgObjects, add func(pgRow)) {
			for _, o := range all.namespaces {
				add(pgRow{"catalog_name": r.database(), "schema_name": o.Name.Name, "schema_owner": r.session.user})
			}
		})
	define("tables", table+`table_type self_referencing_column_name reference_generation user_defined_type_catalog user_defined_type_schema
		user_defined_type_name is_insertable_into is_typed=NO commit_action`, about("rv", func(_ *run, o *pgObject, add func(pgRow)) {
		add(pgRow{"table_type": map[string]string{"r": "BASE TABLE", "v": "VIEW"}[o.kind], "is_insertable_into": yesOrNo(o.kind == "r")})
	}))
	define("views", table+"view_definition check_option=NONE is_updatable=NO is_insertable_into=NO",
		about("v", func(_ *run, o *pgObject, add func(pgRow)) { add(pgRow{"view_definition": o.definition}) }))
	define("columns", table+`column_name ordinal_position:i column_default is_nullable data_type character_maximum_length:i character_octet_length:i
		numeric_precision:i numeric_precision_radix:i numeric_scale:i datetime_precision:i interval_type interval_precision:i character_set_name
		collation_name domain_catalog domain_schema domain_name udt_catalog udt_schema=pg_catalog udt_name is_identity identity_generation
		is_generated=NEVER generation_expression is_updatable`, about("rv", func(r *run, o *pgObject, add func(pgRow)) {
		for i, c := range r.columnsOf(o) {
			row := pgRow{"column_name": c.Name, "ordinal_position": i + 1, "column_default": unlessEmpty(c.Default), "is_nullable": yesOrNo(!c.NotNull),
				"data_type": c.of.spelt, "udt_name": c.of.Name, "is_identity": yesOrNo(c.Serial), "is_updatable": yesOrNo(o.kind == "r")}
			switch {
			case c.of.Elem != nil:
				row["data_type"] = "ARRAY"
			case c.of == PGVarchar && c.Length > 0:
				row["character_maximum_length"] = c.Length
			case c.of == PGNumeric && c.Length > 0:
				row["numeric_precision"], row["numeric_precision_radix"], row["numeric_scale"] = c.Length, 10, c.Scale
			case c.of == PGInt8:
				row["numeric_precision"], row["numeric_precision_radix"], row["numeric_scale"] = 64, 2, 0
			case c.of == PGFloat8:
				row["numeric_precision"], row["numeric_precision_radix"] = 53, 2
			case c.of == PGTime || c.of == PGTimestamp || c.of == PGTimestamptz:
				row["datetime_precision"] = 6
			}
			add(row)
		}
	}))
	define("table_constraints", constraint+table+"constraint_type is_deferrable=NO initially_deferred=NO enforced=YES",
		about("r", func(_ *run, o *pgObject, add func(pgRow)) {
			for _, c := range o.constraints {
				add(pgRow{"constraint_name": c.Name.Name, "constraint_type": map[string]string{"p": "PRIMARY KEY", "c": "CHECK"}[c.kind]})
			}
		}))
	keyColumns := about("r", func(_ *run, o *pgObject, add func(pgRow)) {
		for i, name := range o.schema.PrimaryKey {
			add(pgRow{"constraint_name": o.index.Name.Name, "column_name": name, "ordinal_position": i + 1})
		}
	})
	define("key_column_usage", constraint+table+"column_name ordinal_position:i position_in_unique_constraint:i", keyColumns)
	define("constraint_column_usage", table+"column_name "+constraint, keyColumns)
	define("character_sets", "character_set_catalog character_set_schema character_set_name", fixedRows(pgRow{"character_set_name": "UTF8"}))
	define("referential_constraints", constraint+"unique_constraint_catalog unique_constraint_schema unique_constraint_name match_option update_rule delete_rule", nil)
	define("routines", "specific_catalog specific_schema specific_name routine_catalog routine_schema routine_name routine_type data_type", nil)
	define("sequences", "sequence_catalog sequence_schema sequence_name data_type", nil)
	define("role_table_grants", "grantor grantee "+table+"privilege_type is_grantable with_hierarchy", nil)
}

func yesOrNo(b bool) string {
	if b {
		return "YES"
	}
	return "NO"
}
