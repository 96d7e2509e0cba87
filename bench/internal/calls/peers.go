package calls

import (
	"strings"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// respelled has the peers' names for functions that take the same arguments there.
var respelled = map[suite.Engine]map[string]string{
	suite.ClickHouse: pairs(`LENGTH lengthUTF8 LOWER lowerUTF8 UPPER upperUTF8 INITCAP initcapUTF8 SUBSTR substringUTF8 LEFT leftUTF8 RIGHT rightUTF8
		STRPOS positionUTF8 STARTS_WITH startsWith ENDS_WITH endsWith REVERSE reverseUTF8 TRANSLATE translateUTF8 OVERLAY overlayUTF8
		LEVENSHTEIN_DISTANCE editDistanceUTF8 HAMMING_DISTANCE byteHammingDistance NORMALIZE normalizeUTF8NFC REGEXP_LIKE match
		REGEXP_EXTRACT_ALL extractAll REGEXP_COUNT countMatches REGEXP_REPLACE replaceRegexpAll URL_ENCODE encodeURLFormComponent
		URL_DECODE decodeURLFormComponent URL_EXTRACT_PROTOCOL protocol URL_EXTRACT_HOST domain URL_EXTRACT_PATH path URL_EXTRACT_QUERY queryString
		URL_EXTRACT_FRAGMENT fragment URL_EXTRACT_PORT port URL_EXTRACT_PARAMETER extractURLParameter BITWISE_AND bitAnd BITWISE_OR bitOr
		BITWISE_XOR bitXor BITWISE_NOT bitNot BITWISE_LEFT_SHIFT bitShiftLeft BITWISE_RIGHT_SHIFT bitShiftRight BIT_COUNT bitCount
		BITWISE_RIGHT_SHIFT_ARITHMETIC bitShiftRight CARDINALITY length ARRAY_LENGTH length ELEMENT_AT arrayElement SLICE arraySlice ARRAY_CONTAINS has
		ARRAY_POSITION indexOf ARRAY_CONCAT arrayConcat ARRAY_APPEND arrayPushBack ARRAY_FLATTEN arrayFlatten ARRAY_REVERSE arrayReverse
		ARRAY_JOIN arrayStringConcat ARRAY_DISTINCT arrayDistinct ARRAY_CONTAINS_ANY hasAny ARRAY_CONTAINS_ALL hasAll ARRAY_SUM arraySum
		ARRAY_AVG arrayAvg ARRAY_MIN arrayMin ARRAY_MAX arrayMax ARRAY_SORT arraySort ARRAY_REVERSE_SORT arrayReverseSort ARRAY_COUNT arrayCount
		ARRAY_COUNT_DISTINCT arrayUniq DAY_OF_WEEK toDayOfWeek DAY_OF_YEAR toDayOfYear WEEK toISOWeek YEAR_OF_WEEK toISOYear MAKE_DATE makeDate32
		UNIX_SECONDS toUnixTimestamp UNIX_MILLIS toUnixTimestamp64Milli UNIX_MICROS toUnixTimestamp64Micro TIMESTAMP_SECONDS toDateTime
		LAST_DAY_OF_MONTH toLastDayOfMonth DATE_PARSE parseDateTime IP_IN_RANGE isIPAddressInRange JSON_VALID isValidJSON JSON_EXTRACT_SCALAR JSON_VALUE
		DOT_PRODUCT dotProduct EUCLIDEAN_DIST L2Distance L2_DISTANCE L2Distance COSINE_DISTANCE cosineDistance VECTOR_NORM L2Norm GCD gcd LCM lcm
		DIV intDiv CBRT cbrt ERF erf ERFC erfc SINH sinh COSH cosh ASINH asinh ACOSH acosh ATANH atanh IS_NAN isNaN IS_FINITE isFinite
		COUNT_IF countIf MIN_BY argMin MAX_BY argMax BITWISE_AND_AGG groupBitAnd BITWISE_OR_AGG groupBitOr BITWISE_XOR_AGG groupBitXor`),
	suite.DuckDB: pairs(`OCTET_LENGTH strlen LEVENSHTEIN_DISTANCE levenshtein HAMMING_DISTANCE hamming CODEPOINT unicode NORMALIZE nfc_normalize
		REGEXP_LIKE regexp_matches REGEXP_SPLIT regexp_split_to_array BITWISE_XOR xor CARDINALITY len ELEMENT_AT list_extract ARRAY_FLATTEN flatten
		ARRAY_JOIN array_to_string SEQUENCE generate_series ARRAY_CONTAINS_ANY list_has_any ARRAY_CONTAINS_ALL list_has_all ARRAY_SUM list_sum
		ARRAY_AVG list_avg ARRAY_MIN list_min ARRAY_MAX list_max ARRAY_COUNT_DISTINCT list_unique TRANSFORM list_transform DAY_OF_WEEK isodow
		DAY_OF_YEAR dayofyear YEAR_OF_WEEK isoyear LAST_DAY_OF_MONTH last_day UNIX_MILLIS epoch_ms UNIX_MICROS epoch_us TO_UNIXTIME epoch
		TIMESTAMP_MILLIS epoch_ms TIMESTAMP_MICROS make_timestamp FORMAT_DATE strftime FORMAT_DATETIME strftime FORMAT_TIMESTAMP strftime
		DATE_FORMAT strftime JSON_EXTRACT_SCALAR json_extract_string DOT_PRODUCT list_dot_product EUCLIDEAN_DIST list_distance
		L2_DISTANCE list_distance COSINE_SIM list_cosine_similarity COSINE_DISTANCE list_cosine_distance IS_NAN isnan IS_INF isinf IS_FINITE isfinite
		BITWISE_AND_AGG bit_and BITWISE_OR_AGG bit_or BITWISE_XOR_AGG bit_xor PERCENTILE_CONT quantile_cont PERCENTILE_DISC quantile_disc`),
}

// syntax makes the peers' other changes.
var syntax = map[suite.Engine]*strings.Replacer{
	suite.ClickHouse: strings.NewReplacer("i / j", "intDiv(i, j)", "i / 7", "intDiv(i, 7)", "TRANSFORM(xs, x -> x + 1)", "arrayMap(x -> x + 1, xs)",
		"ANY_MATCH(xs, x -> x > 500)", "arrayExists(x -> x > 500, xs)", "SPLIT(s, ' ')", "splitByChar(' ', s)", "SPLIT_PART(s, ' ', 3)", "splitByChar(' ', s, 3)[3]",
		"MD5(s)", "lower(hex(MD5(s)))"),
	suite.DuckDB: strings.NewReplacer("x -> ", "lambda x: ", "FILTER(xs", "list_filter(xs", "TO_BASE64(s)", "to_base64(encode(s))", "'#')", "'#', 'g')"),
}

func pairs(text string) map[string]string {
	words, m := strings.Fields(text), map[string]string{}
	for i := 0; i < len(words); i += 2 {
		m[words[i]] = words[i+1]
	}
	return m
}
