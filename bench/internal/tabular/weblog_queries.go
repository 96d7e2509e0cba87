package tabular

// oneSite is the filter of a site owner's dashboard. The third site has about a thirtieth of the views.
const oneSite = `site_id = 3 AND day >= DATE '2026-07-01' AND day <= DATE '2026-07-28' AND is_reload = 0`

var weblogQuestions = []question{
	{"count_ads", `SELECT COUNT(*) AS n FROM views WHERE ad_network <> 0`},
	{"three_totals", `SELECT SUM(ad_network) AS a, COUNT(*) AS n, AVG(screen_width) AS w FROM views`},
	{"mean_of_ids", `SELECT AVG(CAST(user_id AS DOUBLE PRECISION)) AS mean FROM views`},
	{"extremes", `SELECT MIN(client_ts) AS earliest, MAX(client_ts) AS latest, MAX(bytes) AS largest FROM views WHERE is_robot = 0`},
	{"arithmetic", `SELECT SUM(dns_ms + connect_ms + first_byte_ms + response_ms) AS waited, SUM(bytes * 8 - render_ms) AS b,
		SUM(screen_width + 1) AS w1, SUM(screen_width + 2) AS w2, SUM(screen_height + 3) AS h, AVG(window_width * pixel_ratio) AS pixels FROM views`},
	{"conditional_sums", `SELECT SUM(CASE WHEN status >= 500 THEN 1 ELSE 0 END) AS failed, SUM(CASE WHEN is_mobile = 1 THEN bytes ELSE 0 END) AS mobile,
		SUM(CASE WHEN render_ms > 4000 THEN 3 WHEN render_ms > 1000 THEN 1 ELSE 0 END) AS slow FROM views`},

	{"distinct_users", `SELECT COUNT(DISTINCT user_id) AS n FROM views`},
	{"distinct_phrases", `SELECT COUNT(DISTINCT search_phrase) AS n FROM views`},
	{"users_by_region", `SELECT region_id, COUNT(DISTINCT user_id) AS n FROM views GROUP BY region_id ORDER BY n DESC, region_id LIMIT 10`},
	{"country_summary", `SELECT country, COUNT(*) AS n, SUM(order_cents) AS cents, AVG(screen_width) AS w, COUNT(DISTINCT visit_id) AS visits
		FROM views GROUP BY country ORDER BY country`},
	{"users_by_phone", `SELECT phone_maker, phone_model, COUNT(DISTINCT user_id) AS n FROM views WHERE phone_model <> ''
		GROUP BY phone_maker, phone_model ORDER BY n DESC, phone_maker, phone_model LIMIT 10`},
	{"users_by_phrase", `SELECT search_phrase, COUNT(DISTINCT user_id) AS n FROM views WHERE search_phrase <> ''
		GROUP BY search_phrase ORDER BY n DESC, search_phrase LIMIT 10`},

	{"ad_networks", `SELECT ad_network, COUNT(*) AS n FROM views WHERE ad_network <> 0 GROUP BY ad_network ORDER BY n DESC, ad_network`},
	{"platforms", `SELECT os, browser, language, COUNT(*) AS n, AVG(render_ms) AS mean FROM views
		GROUP BY os, browser, language ORDER BY n DESC, os, browser, language LIMIT 20`},
	{"top_phrases", `SELECT search_engine, search_phrase, COUNT(*) AS n FROM views WHERE search_phrase <> ''
		GROUP BY search_engine, search_phrase ORDER BY n DESC, search_engine, search_phrase LIMIT 10`},
	{"top_users", `SELECT user_id, COUNT(*) AS n FROM views GROUP BY user_id ORDER BY n DESC, user_id LIMIT 10`},
	{"user_minutes", `SELECT user_id, EXTRACT(MINUTE FROM ts) AS m, search_phrase, COUNT(*) AS n FROM views
		GROUP BY user_id, m, search_phrase ORDER BY n DESC, user_id, m, search_phrase LIMIT 10`},
	{"unique_pairs", `SELECT view_id, ip, COUNT(*) AS n, SUM(is_reload) AS reloads, AVG(screen_width) AS w FROM views
		GROUP BY view_id, ip ORDER BY n DESC, view_id, ip LIMIT 10`},
	{"subnets", `SELECT ip - ip % 256 AS subnet, COUNT(*) AS n, SUM(bytes) AS sent FROM views GROUP BY subnet ORDER BY n DESC, subnet LIMIT 10`},
	{"top_urls", `SELECT url, COUNT(*) AS n FROM views GROUP BY url ORDER BY n DESC, url LIMIT 10`},
	{"visit_depths", `SELECT depth, COUNT(*) AS n FROM (SELECT visit_id, COUNT(*) AS depth FROM views GROUP BY visit_id) v GROUP BY depth ORDER BY depth`},
	{"week_hours", `SELECT day, EXTRACT(HOUR FROM client_ts) AS h, COUNT(*) AS n, SUM(is_bounce) AS bounces FROM views
		GROUP BY day, h ORDER BY n DESC, day, h LIMIT 24`},

	{"url_contains", `SELECT COUNT(*) AS n FROM views WHERE url LIKE '%recipe%'`},
	{"title_contains", `SELECT search_phrase, MIN(url) AS u, MIN(title) AS t, COUNT(*) AS n, COUNT(DISTINCT user_id) AS users FROM views
		WHERE title LIKE '%weather%' AND url NOT LIKE '%.org/%' AND search_phrase <> '' GROUP BY search_phrase ORDER BY n DESC, search_phrase LIMIT 10`},
	{"title_any_case", `SELECT COUNT(*) AS n FROM views WHERE title ILIKE '%VOUCHER%'`},
	{"url_lengths", `SELECT site_id, AVG(LENGTH(url)) AS mean, COUNT(*) AS n FROM views WHERE url <> ''
		GROUP BY site_id HAVING COUNT(*) > 500 ORDER BY mean DESC, site_id LIMIT 25`},
	{"referrer_hosts", `SELECT REGEXP_REPLACE(referrer, '^https?://(?:www\.)?([^/]+)/.*$', '\1') AS host, COUNT(*) AS n, MIN(referrer) AS example
		FROM views WHERE referrer <> '' GROUP BY host ORDER BY n DESC, host LIMIT 25`},
	{"sections", `SELECT SPLIT_PART(url, '/', 4) AS section, COUNT(*) AS n FROM views GROUP BY section ORDER BY n DESC, section LIMIT 20`},

	{"whole_rows", `SELECT view_id, ts, site_id, user_id, url, title, referrer, search_phrase, country, os, browser, screen_width, bytes, status, custom
		FROM views WHERE url LIKE '%voucher%' ORDER BY ts, view_id LIMIT 10`},
	{"first_searches", `SELECT search_phrase FROM views WHERE search_phrase <> '' ORDER BY ts, search_phrase LIMIT 10`},
	{"last_titles", `SELECT title FROM views ORDER BY title DESC LIMIT 10`},
	{"slowest_pages", `SELECT url, first_byte_ms + render_ms AS total FROM views ORDER BY total DESC, view_id LIMIT 10`},
	{"visits_of_networks", `SELECT COUNT(*) AS n, SUM(bytes) AS sent FROM views WHERE network_id IN (17, 1205, 9001, 30011, 44444) OR proxy_ip = 40503`},
	{"buyers_views", `SELECT traffic_source, COUNT(*) AS n FROM views WHERE user_id IN (SELECT user_id FROM views WHERE order_cents > 20000)
		GROUP BY traffic_source ORDER BY traffic_source`},

	{"site_pages", `SELECT url, COUNT(*) AS n FROM views WHERE ` + oneSite + ` AND is_synthetic = 0 GROUP BY url ORDER BY n DESC, url LIMIT 10`},
	{"site_titles", `SELECT title, COUNT(*) AS n FROM views WHERE ` + oneSite + ` AND title <> '' GROUP BY title ORDER BY n DESC, title LIMIT 10`},
	{"site_links", `SELECT url_hash, day, COUNT(*) AS n FROM views WHERE ` + oneSite + ` AND is_link <> 0 AND traffic_source IN (-1, 2)
		GROUP BY url_hash, day ORDER BY n DESC, url_hash, day LIMIT 10 OFFSET 50`},
	{"site_flows", `SELECT traffic_source, CASE WHEN search_engine = 0 AND ad_network = 0 THEN referrer ELSE '' END AS origin, url, COUNT(*) AS n
		FROM views WHERE ` + oneSite + ` GROUP BY traffic_source, origin, url ORDER BY n DESC, traffic_source, origin, url LIMIT 10 OFFSET 500`},
	{"site_windows", `SELECT window_width, window_height, COUNT(*) AS n FROM views WHERE ` + oneSite + ` AND url_category = 0
		GROUP BY window_width, window_height ORDER BY n DESC, window_width, window_height LIMIT 10`},
	{"site_minutes", `SELECT DATE_TRUNC('minute', ts) AS m, COUNT(*) AS n FROM views
		WHERE site_id = 1 AND day >= DATE '2026-07-14' AND day <= DATE '2026-07-15' AND is_reload = 0 GROUP BY m ORDER BY m LIMIT 10 OFFSET 100`},
}
