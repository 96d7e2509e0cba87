package tabular

import (
	"context"
	"fmt"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Weblog returns the suite of 40 queries on a month of page views, 100 columns wide.
func Weblog(ctx context.Context, dir string, rows int, seed uint64) (*suite.Suite, error) {
	s, err := build(ctx, dir, "weblog", seed, vocabulary, table{
		name: "views", rows: rows, from: fmt.Sprintf(views, rows), order: "site_id, day, user_id, ts", columns: viewColumns,
	})
	s.Queries = queries(suite.Scan, weblogQuestions)
	return s, err
}

// vocabulary has 8,000 words, a tenth of them not ASCII. Those that queries look for have fixed ranks.
var vocabulary = []string{
	`SET VARIABLE syllables = ['ba', 'con', 'de', 'fi', 'gra', 'hol', 'in', 'ka', 'ler', 'mo', 'nu', 'or', 'pre', 'ri', 'sta', 'tu', 'ver', 'wa', 'xi', 'zen']`,
	`CREATE MACRO syllable(n) AS getvariable('syllables')[1 + n % 20]`,
	`SET VARIABLE words = (SELECT list(CASE WHEN i = 40 THEN 'weather' WHEN i = 300 THEN 'recipe' WHEN i = 2000 THEN 'voucher'
		ELSE syllable(i) || syllable(i // 20) || if(i < 400, '', syllable(i // 400)) || if(i % 10 = 7, 'ña', '') END ORDER BY i) FROM range(8000) t(i))`,
	`CREATE MACRO word(h) AS pick(h, getvariable('words'))`,
	`CREATE MACRO host(site) AS concat(if(site % 3 = 0, 'www.', ''), getvariable('words')[1 + site * 7 % 8000], any_of(site, ['.com', '.org', '.com', '.de', '.net']))`,
}

// views is in time order. A visit is about four views that lie near each other, and has one user and one site.
// The columns that end in a digit are hashes: of the row, the visit, the user, the page and the search phrase.
const views = `(SELECT *, draw(page * 8192 + site, 1) AS p1, draw(page * 8192 + site, 2) AS p2, draw(phrase, 3) AS s1 FROM (
	SELECT *, zipf(r2, %[1]d // 2) AS page, zipf(v1 >> 32, %[1]d) AS phrase, draw(person, 4) AS u1, draw(person, 5) AS u2, draw(person, 6) AS u3 FROM (
	SELECT *, floor(unit(v1) * unit(v1) * %[1]d / 2)::BIGINT AS person, zipf(v2, 5000) AS site, chance(v2 >> 24, 14) AS searched,
		chance(v2 >> 34, 2) AS advertised, chance(r3 >> 50, 0.6) AS bought FROM (
	SELECT *, draw(visit, 7) AS v1, draw(visit, 8) AS v2, draw(visit, 9) AS v3 FROM (
	SELECT i, draw(i, 10) AS r1, draw(i, 11) AS r2, draw(i, 12) AS r3, draw(i, 13) AS r4, (i + r1 %% 400) // 4 AS visit,
		1782864000 + i * 2678400 // %[1]d AS second, make_timestamp(second * 1000000) AS moment FROM numbers)))))`

var viewColumns = []column{
	{"view_id", int64s, `r1`},
	{"ts", datetimes, `moment`},
	{"day", dates, `moment`},
	{"client_ts", datetimes, `make_timestamp((second + (u1 % 24 - 11) * 3600 + r3 % 5) * 1000000)`},
	{"site_id", int32s, `site + 1`},
	{"site_class", int8s, `site % 5`},
	{"user_id", int64s, `u1`},
	{"visit_id", int64s, `v3`},
	{"ip", int32s, `if(chance(v3, 80), u2, v3) >> 32`},
	{"proxy_ip", int32s, `if(chance(u3, 3), skewed(u2, 5000) * 40503, 0)`},
	{"network_id", int32s, `skewed(u2 >> 8, 60000)`},
	{"region_id", int32s, `zipf(u2, 9000)`},
	{"country", labels, `pick(u2, ['US', 'DE', 'IN', 'BR', 'GB', 'FR', 'JP', 'ES', 'MX', 'CA', 'IT', 'PL', 'TR', 'NL', 'SE', 'KR', 'AU', 'NG', 'AR', 'ID'])`},
	{"language", labels, `pick(u2, ['en', 'de', 'hi', 'pt', 'fr', 'ja', 'es', 'it', 'pl', 'tr', 'nl', 'ko'])`},
	{"utc_offset", int16s, `(u1 % 24 - 11) * 60`},

	{"url", texts, `concat('https://', host(site), '/', getvariable('words')[1 + skewed(p1, 60)], '/', word(p1 >> 24), '-', word(p2), '-', page,
		if(chance(p2 >> 50, 35), concat('?ref=', word(p2 >> 24), '&sort=price&session=', p1), '.html'))`},
	{"url_hash", int64s, `p1`},
	{"title", texts, `if(chance(p1 >> 50, 12), '', concat(word(p1 >> 24), ' ', word(p2), ' ', word(p2 >> 24),
		if(p1 % 3 = 0, '', concat(' ', word(p2 >> 12), ' and ', word(p1 >> 12))), ' | ', host(site)))`},
	{"referrer", texts, `CASE WHEN searched THEN concat('https://www.', pick(v3, ['seek', 'findit', 'lookup', 'askme']), '.com/search?q=', word(s1), '+', word(s1 >> 20))
		WHEN chance(v3 >> 10, 25) THEN '' WHEN chance(v3 >> 20, 50) THEN concat('https://', host(site), '/', getvariable('words')[1 + skewed(r3, 60)], '/')
		ELSE concat('http://', host(zipf(v3 >> 30, 5000)), '/', word(v3 >> 8), '/', zipf(v3 >> 16, 100000)) END`},
	{"referrer_hash", int64s, `if(chance(v3 >> 10, 25), 0, draw(zipf(v3 >> 16, 1000000), 14))`},
	{"referrer_category", int16s, `skewed(v3 >> 30, 300)`},
	{"url_category", int16s, `skewed(p1, 60)`},
	{"url_region", int32s, `skewed(p2 >> 30, 400)`},
	{"original_url", texts, `if(chance(r4, 4), concat('http://', host(site), '/go/', r4), '')`},
	{"charset", labels, `pick(p2, ['utf-8', 'utf-8', 'utf-8', 'windows-1252', 'shift_jis'])`},
	{"traffic_source", int8s, `CASE WHEN searched THEN 2 WHEN advertised THEN 3 ELSE skewed(v3 >> 10, 9) - 1 END`},
	{"search_engine", int16s, `if(searched, 1 + skewed(v3, 90), 0)`},
	{"search_phrase", texts, `if(searched, concat(word(s1), ' ', word(s1 >> 20), if(s1 % 3 = 0, '', ' ' || word(s1 >> 38))), '')`},
	{"ad_network", int16s, `if(advertised, 1 + skewed(v3, 18), 0)`},
	{"ad_campaign", int32s, `if(advertised, 1 + skewed(v3 >> 12, 20000), 0)`},
	{"ad_click_id", int64s, `if(advertised, v1, 0)`},
	{"utm_source", labels, `if(advertised, pick(v3, ['newsletter', 'partner', 'video', 'social', 'display']), '')`},
	{"utm_medium", labels, `if(advertised, pick(v3 >> 8, ['cpc', 'email', 'banner', 'affiliate']), '')`},
	{"utm_campaign", texts, `if(advertised, word(v3 >> 12) || '-2026', '')`},
	{"utm_content", texts, `if(advertised AND v3 % 2 = 0, word(v3 >> 20), '')`},
	{"utm_term", texts, `if(advertised AND v3 % 3 = 0, word(v3 >> 28), '')`},
	{"social_network", labels, `if(chance(v3 >> 40, 1), pick(v3, ['chirp', 'friends', 'photos', 'forum']), '')`},
	{"social_action", labels, `if(chance(r4 >> 10, 0.2), pick(r3, ['like', 'share', 'follow']), '')`},
	{"social_page", texts, `if(chance(r4 >> 10, 0.2), 'https://friends.example/' || word(r3), '')`},

	{"os", int16s, `skewed(u3, 90)`},
	{"browser", int16s, `skewed(u3 >> 6, 80)`},
	{"browser_major", int16s, `140 - skewed(u3 >> 12, 60)`},
	{"browser_minor", labels, `pick(u3 >> 18, ['0', '1', '2', '5', '0b', '11'])`},
	{"engine_version", int16s, `605 - skewed(u3 >> 12, 12)`},
	{"is_mobile", int8s, `chance(u3 >> 40, 9)`},
	{"phone_maker", int16s, `if(chance(u3 >> 40, 9), 1 + skewed(u3, 40), 0)`},
	{"phone_model", labels, `if(chance(u3 >> 40, 6), concat(pick(u3, ['Slate', 'Nova', 'Orbit', 'Pebble', 'Flint', 'Aero']), ' ', skewed(u3 >> 16, 28)), '')`},
	{"screen_width", int16s, `pick(u1 >> 8, [1920, 1366, 1536, 1440, 1280, 2560, 1600, 390, 414, 360, 1024, 3840]) - if(u1 % 16 = 0, u2 % 200, 0)`},
	{"screen_height", int16s, `pick(u1 >> 8, [1080, 768, 864, 900, 720, 1440, 900, 844, 896, 800, 768, 2160])`},
	{"color_depth", int8s, `pick(u1 >> 20, [24, 24, 32, 30, 16])`},
	{"pixel_ratio", floats, `pick(u1 >> 8, [1, 1.25, 1.5, 2, 3])`},
	{"window_width", int16s, `1920 - skewed(v3 >> 4, 1600)`},
	{"window_height", int16s, `970 - skewed(v3 >> 14, 700)`},
	{"cpu_cores", int8s, `pick(u1 >> 28, [8, 4, 12, 16, 2, 6])`},
	{"memory_gb", int8s, `pick(u1 >> 34, [8, 16, 4, 32, 2])`},
	{"connection", labels, `pick(v3 >> 22, ['', 'wifi', '4g', 'ethernet', '5g', '3g'])`},
	{"has_cookies", int8s, `chance(u2 >> 10, 99)`},
	{"has_script", int8s, `chance(u2 >> 20, 99.5)`},
	{"has_touch", int8s, `chance(u3 >> 40, 12)`},
	{"has_blocker", int8s, `chance(u2 >> 40, 18)`},
	{"do_not_track", int8s, `chance(u2 >> 50, 4)`},
	{"is_robot", int8s, `chance(u1 >> 50, 1.5)`},
	{"age_band", int8s, `pick(u1 >> 14, [0, 31, 22, 45, 55, 16])`},
	{"gender", int8s, `skewed(u1 >> 26, 3)`},
	{"income_band", int8s, `skewed(u1 >> 38, 4)`},
	{"interests", int16s, `if(chance(u3 >> 50, 45), u2 & u3 & 32767, 0)`},

	{"is_reload", int8s, `chance(r3, 8)`},
	{"is_link", int8s, `chance(r3 >> 10, 7)`},
	{"is_download", int8s, `chance(r3 >> 20, 0.8)`},
	{"is_bounce", int8s, `chance(v3 >> 50, 22)`},
	{"is_synthetic", int8s, `chance(r3 >> 30, 5)`},
	{"is_event", int8s, `chance(r3 >> 40, 1)`},
	{"is_frame", int8s, `chance(r4 >> 20, 3)`},
	{"is_secure", int8s, `1`},
	{"is_archived", int8s, `0`},
	{"history_length", int16s, `skewed(r4 >> 8, 50) - 1`},
	{"scroll_percent", int8s, `skewed(r4 >> 16, 101)`},
	{"status", int16s, `if(chance(r4 >> 30, 2), pick(r3, [404, 500, 403, 503, 410]), 200)`},
	{"protocol", labels, `pick(u3 >> 24, ['h2', 'h3', 'http/1.1'])`},
	{"bytes", int32s, `2000 + skewed(p2 >> 8, 900000) + r4 % 512`},
	{"dns_ms", int32s, `if(chance(r2 >> 30, 10), skewed(r4, 800), 0)`},
	{"connect_ms", int32s, `if(chance(r2 >> 30, 20), skewed(r4 >> 4, 1500), 0)`},
	{"first_byte_ms", int32s, `if(chance(r2 >> 40, 40), 10 + skewed(r4 >> 12, 5000), 0)`},
	{"response_ms", int32s, `if(chance(r2 >> 40, 40), skewed(r4 >> 20, 3000), 0)`},
	{"render_ms", int32s, `if(chance(r2 >> 40, 40), 50 + skewed(r4 >> 28, 20000), 0)`},
	{"redirect_ms", int32s, `if(chance(r4, 4), skewed(r3 >> 4, 900), 0)`},
	{"redirects", int8s, `if(chance(r4, 4), 1 + skewed(r3, 4), 0)`},
	{"script_errors", int16s, `if(chance(r2 >> 50, 1), 1 + skewed(r3, 30), 0)`},
	{"opener_id", int32s, `if(chance(r4 >> 40, 6), r3 >> 32, -1)`},
	{"experiment", int32s, `if(site % 7 = 0, site * 10 + u1 % 3, 0)`},
	{"goal_id", int32s, `if(chance(r3 >> 50, 3), site * 4 + r4 % 4, 0)`},
	{"order_id", texts, `if(bought, concat('A', r4 % 1000000000), '')`},
	{"order_cents", int64s, `if(bought, 199 + skewed(r4, 90000), 0)`},
	{"order_items", int16s, `if(bought, 1 + skewed(r4 >> 8, 12), 0)`},
	{"currency", labels, `if(bought, pick(u2, ['USD', 'EUR', 'INR', 'BRL', 'GBP']), '')`},
	{"coupon", texts, `if(bought AND r4 % 5 = 0, upper(word(r4)), '')`},
	{"custom", texts, `if(chance(r4 >> 50, 1), concat('{"', word(r3), '":', r3 % 1000, '}'), '')`},
	{"tag", labels, `if(chance(r4 >> 44, 0.3), pick(r3, ['promo', 'print', 'embed']), '')`},
	{"tracker_version", int16s, `310 - skewed(site * 104729, 12)`},
	{"nonce", int32s, `r4 >> 32`},
}
