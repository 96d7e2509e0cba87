package rest

import (
	"cmp"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// A cloud is a mock of the AWS calls that sources make. Unlike moto it pages, throttles, expires and trims as AWS's
// documentation says that the services may.
type cloud struct {
	*tailer
	url string

	mu       sync.Mutex
	handlers map[string]func(in awsRequest) any // By operation. A string is the code of an error.
	failures map[string][]string                // The codes that an operation's next calls get.
	shards   []*mockShard
}

type awsRequest struct {
	StreamName, NextToken, ExclusiveStartShardID, ShardID, ShardIterator, ShardIteratorType string
	StartingSequenceNumber, SequenceNumber                                                  string
	Timestamp                                                                               float64
	Segment, TotalSegments, Limit, MaxNumberOfMessages                                      int
	ConsistentRead                                                                          bool
	ExclusiveStartKey                                                                       struct{ PK struct{ S string } }
	Entries                                                                                 []struct{ ID, ReceiptHandle string }
}

type mockShard struct {
	id      string
	parents []string
	closed  bool
	trimmed int
	records []blockOf
	times   []time.Time
}

func newCloud(t *testing.T) *cloud {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	c := &cloud{failures: map[string][]string{}}
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in awsRequest
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			return // The caller has gone.
		}
		_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		var out any
		c.change(func() {
			if codes := c.failures[operation]; len(codes) > 0 {
				out, c.failures[operation] = codes[0], codes[1:]
			} else {
				out = c.handlers[operation](in)
			}
		})
		code, failed := out.(string)
		if failed {
			out = blockOf{"__type": code, "message": "refused by the mock"}
		}
		body, _ := json.Marshal(out)
		if w.Header().Set("X-Amz-Crc32", fmt.Sprint(crc32.ChecksumIEEE(body))); failed {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = w.Write(body)
	}))
	t.Cleanup(mock.Close)
	c.tailer, c.url = newTailer(t), mock.URL
	return c
}

func (c *cloud) change(fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fn()
}

func (c *cloud) fail(operation string, codes ...string) {
	c.change(func() { c.failures[operation] = codes })
}

func (c *cloud) integration() blockOf {
	return blockOf{"endpoint": c.url, "aws_access_key": blockOf{"aws_access_key_id": "dummy", "aws_secret_access_key": "dummysecret"}}
}

// shard finds a shard, or makes it and closes its parents.
func (c *cloud) shard(id string, parents ...string) *mockShard {
	if i := slices.IndexFunc(c.shards, func(s *mockShard) bool { return s.id == id }); i >= 0 {
		return c.shards[i]
	}
	for _, parent := range parents {
		c.shard(parent).closed = true
	}
	c.shards = slices.Insert(c.shards, 0, &mockShard{id: id, parents: parents}) // Children are listed first.
	return c.shards[0]
}

// list gives two shards at a time, and the last one's id if there are more.
func (c *cloud) list(after string) (page []blockOf, last any) {
	rest := c.shards[1+slices.IndexFunc(c.shards, func(s *mockShard) bool { return s.id == after }):]
	if len(rest) > 2 {
		rest, last = rest[:2], rest[1].id
	}
	for _, s := range rest {
		numbers := blockOf{"StartingSequenceNumber": "0"}
		if page = append(page, blockOf{"ShardId": s.id, "SequenceNumberRange": numbers}); s.closed {
			numbers["EndingSequenceNumber"] = "999999"
		}
		for i, parent := range s.parents {
			page[len(page)-1][[]string{"ParentShardId", "AdjacentParentShardId"}[i]] = parent
		}
	}
	return page, last
}

// iterator serves GetShardIterator. A record's sequence number is its index.
func (c *cloud) iterator(in awsRequest) any {
	s := c.shard(in.ShardID)
	next := s.trimmed
	if after, err := strconv.Atoi(cmp.Or(in.StartingSequenceNumber, in.SequenceNumber)); err == nil {
		next = after + 1
	}
	for next < len(s.times) && float64(s.times[next].UnixMilli())/1000 < in.Timestamp {
		next++
	}
	return blockOf{"ShardIterator": fmt.Sprint(s.id, " ", next, " true")}
}

// records serves GetRecords: first an empty page that is not the end, and then two records at a time.
func (c *cloud) records(in awsRequest) any {
	var id string
	var next int
	var first bool
	_, _ = fmt.Sscan(in.ShardIterator, &id, &next, &first)
	s := c.shard(id)
	end := min(next+2, len(s.records))
	if next < s.trimmed {
		return "TrimmedDataAccessException"
	} else if first {
		end = next
	}
	out := blockOf{"Records": s.records[next:end], "MillisBehindLatest": len(s.records) - end}
	if !s.closed || end < len(s.records) {
		out["NextShardIterator"] = fmt.Sprint(id, " ", end, " false")
	}
	return out
}

func (s *mockShard) add(at time.Time, record func(sequence string, seconds float64) blockOf) {
	s.records, s.times = append(s.records, record(strconv.Itoa(len(s.records)), float64(at.UnixMilli())/1000)), append(s.times, at)
}

func (s *mockShard) put(at time.Time, messages ...string) {
	for _, m := range messages {
		s.add(at, func(sequence string, seconds float64) blockOf {
			return blockOf{"SequenceNumber": sequence, "ApproximateArrivalTimestamp": seconds, "PartitionKey": "k", "Data": []byte(m)}
		})
	}
}

func newKinesis(t *testing.T) *cloud {
	c := newCloud(t)
	c.handlers = map[string]func(awsRequest) any{
		"GetShardIterator": c.iterator, "GetRecords": c.records,
		"DescribeStreamSummary": func(in awsRequest) any {
			if in.StreamName != "events" {
				return "ResourceNotFoundException"
			}
			return blockOf{"StreamDescriptionSummary": blockOf{"StreamARN": "arn", "StreamStatus": "ACTIVE", "RetentionPeriodHours": 24}}
		},
		"ListShards": func(in awsRequest) any {
			if in.NextToken != "" && in.StreamName != "" {
				return "InvalidArgumentException"
			}
			page, last := c.list(in.NextToken)
			return blockOf{"Shards": page, "NextToken": last}
		},
	}
	return c
}

func TestKinesisThroughResharding(t *testing.T) {
	c, now := newKinesis(t), time.Now()
	packed := "\x0a\x01k" + strings.Repeat("\x1a\x0b\x08\x00\x1a\x07"+`{"p":1}`, 2)
	sum := md5.Sum([]byte(packed))
	c.shard("a").put(now, "\xf3\x89\x9a\xc2"+packed+string(sum[:]), `not JSON`, `{"_id": "x", "v": 1}`, `{"_id": "y", "v": 1}`)
	c.shard("b", "a").put(now, `{"_id": "x", "v": 2}`)
	c.shard("c", "a").put(now, `{"_id": "y", "v": 2}`, `{"_id": "y", "v": 3}`, `{"_id": "y", "v": 4}`, `{"_id": "y", "v": 5}`)
	c.shard("d", "b", "c").put(now, `{"_id": "y", "v": 6}`)

	stream := blockOf{"stream_name": "events"}
	c.refuses("kinesis", c.integration(), blockOf{"stream_name": "absent"}, "check stream_name and aws_region")
	c.fail("GetRecords", "AccessDeniedException")
	c.refuses("kinesis", c.integration(), stream, "allow kinesis:DescribeStreamSummary")
	c.must(c.try("kinesis", c.integration(), stream))
	c.until("a shard is read", func() bool { return strings.Contains(c.described(), `"refused_items":1`) })
	c.fail("GetRecords", "KMSThrottlingException", "ExpiredIteratorException")
	c.shows(caughtUp, `"total_processed_items":11`, `"shards":[{"shard_id":"d"`)
	const all = `SELECT SUM(v) AS v, SUM(p) AS p FROM docs`
	c.expect(all, `[{"v": 8, "p": 2}]`)

	// Finished shards may expire, but not one that is unread.
	c.stop()
	c.change(func() {
		c.shard("d").put(now, `{"p": 1}`)
		c.shards = c.shards[:1]
	})
	c.start()
	c.shows(caughtUp, `"total_processed_items":12`)
	c.stop()
	c.change(func() {
		c.shard("e", "d").put(now, `{"p": 1}`)
		c.shards = c.shards[:1]
	})
	c.start()
	c.shows(`"needs_resync":true`, "shard d of stream events was removed")
	c.expect(all, `[{"v": 8, "p": 3}]`)
	c.do("resync")
	c.reaches(all, `[{"v": 8, "p": 4}]`)
}

func TestKinesisPastRetention(t *testing.T) {
	c := newKinesis(t)
	old := time.Now().Add(-25 * time.Hour)
	c.shard("a").put(old, `{}`, `{}`, `{}`)
	c.must(c.try("kinesis", c.integration(), blockOf{"stream_name": "events"}))
	c.shows(`"needs_resync":true`, "past its retention", "sequence number 1")
}

func TestKinesisLatestFromDMS(t *testing.T) {
	c := newKinesis(t)
	message := func(operation, data string) string {
		return fmt.Sprintf(`{"data": %s, "metadata": {"record-type": "data", "operation": %q}}`, data, operation)
	}
	c.shard("a").put(time.Now().Add(-time.Minute), message("load", `{"id": 0}`))
	c.must(c.try("kinesis", c.integration(), blockOf{"stream_name": "events", "offset_reset_policy": "LATEST", "dms_primary_key": []string{"id"}}))
	c.change(func() {
		c.shard("a").put(time.Now().Add(time.Minute), `{"metadata": {"record-type": "control"}}`, message("insert", `{"id": 1, "a": 1, "b": 1}`),
			message("load", `{"id": 2}`), message("delete", `{"id": 2}`), message("update", `{"id": 1, "b": 2}`))
	})
	c.reaches(`SELECT _id, a, b FROM docs`, `[{"_id": "1", "a": 1, "b": 2}]`)
}

func TestDynamoDB(t *testing.T) {
	c, view := newCloud(t), "KEYS_ONLY"
	item := func(key, attributes string) json.RawMessage {
		return json.RawMessage(fmt.Sprintf(`{"pk": {"S": %q}, "sk": {"N": "1"}%s}`, key, attributes))
	}
	keys, items := []string{"a", "b", "c", "d"}, map[string]string{"b": `, "v": {"N": "1"}, "dropped": {"S": "x"}`, "c": `, "v": {"N": "1"}`, "a": `,
		"m": {"M": {"l": {"L": [{"NULL": true}, {"BOOL": false}, {"B": "aGk="}, {"M": {}}]}}}, "ss": {"SS": ["b", "a"]},
		"ns": {"NS": ["12.34", "-7", "0.12345678901234567890123", "99999999999999999999", "1.2345678901234567890123E+100"]}`}
	scanned := 0
	c.handlers = map[string]func(awsRequest) any{
		"GetShardIterator": c.iterator, "GetRecords": c.records,
		"DescribeTable": func(awsRequest) any {
			return blockOf{"Table": blockOf{
				"KeySchema":       []blockOf{{"AttributeName": "sk", "KeyType": "RANGE"}, {"AttributeName": "pk", "KeyType": "HASH"}},
				"LatestStreamArn": view, "StreamSpecification": blockOf{"StreamEnabled": true, "StreamViewType": view},
			}}
		},
		"DescribeStream": func(in awsRequest) any {
			page, last := c.list(in.ExclusiveStartShardID)
			return blockOf{"StreamDescription": blockOf{"StreamStatus": "ENABLED", "Shards": page, "LastEvaluatedShardId": last}}
		},
		"Scan": func(in awsRequest) any {
			next := 1 + slices.Index(keys, in.ExclusiveStartKey.PK.S)
			if in.Limit == 1 || in.Segment != 1 || next == len(keys) {
				return blockOf{}
			} else if !in.ConsistentRead {
				t.Error("the scan may miss writes")
			}
			if scanned++; scanned == 3 {
				return "ValidationException"
			}
			return blockOf{"Items": []any{item(keys[next], items[keys[next]])}, "LastEvaluatedKey": item(keys[next], "")}
		},
	}
	record := func(s *mockShard, age time.Duration, event, key, attributes string) {
		s.add(time.Now().Add(-age), func(sequence string, seconds float64) blockOf {
			return blockOf{"eventName": event, "dynamodb": blockOf{
				"SequenceNumber": sequence, "ApproximateCreationDateTime": int64(seconds), "Keys": item(key, ""), "NewImage": item(key, attributes),
			}}
		})
	}
	record(c.shard("closed"), 0, "INSERT", "before the scan", "")
	record(c.shard("open", "closed"), time.Hour, "MODIFY", "c", `, "v": {"N": "0"}`)
	table := blockOf{"table_name": "things", "settings": blockOf{"dynamodb_stream_poll_frequency": "PT0.1S"}}
	c.refuses("dynamodb", c.integration(), table, "StreamViewType=NEW_IMAGE")
	c.change(func() { view = "NEW_IMAGE" })
	c.must(c.try("dynamodb", c.integration(), table))
	c.shows(caughtUp, "PROCESSING_STREAM", `"total_processed_items":4`) // The scan failed, and went on where it was.
	c.expect(`SELECT _id, m, ss, ns, TRANSFORM(ns, n -> TYPEOF(n)) AS kinds FROM docs WHERE pk = 'a'`, `[{"_id": "[\"a\",1]", "m": {"l": [null, false, "aGk=", {}]},
		"ss": ["a", "b"], "ns": [-7, 0.12345678901234567890123, 12.34, 99999999999999999999, "1.2345678901234567890123E+100"],
		"kinds": ["int", "decimal", "float", "decimal", "string"]}]`)

	c.change(func() {
		for v := range 5 {
			record(c.shard("open"), 0, "MODIFY", "b", fmt.Sprintf(`, "v": {"N": "%d"}`, v))
		}
		record(c.shard("left", "open"), 0, "MODIFY", "b", `, "v": {"N": "9"}`)
		record(c.shard("right", "open"), 0, "REMOVE", "a", "")
	})
	c.shows(caughtUp, `"total_processed_items":11`)
	const all = `SELECT * EXCEPT (_id, _meta, _event_time, sk, m, ss, ns) FROM docs ORDER BY pk`
	c.expect(all, `[{"pk": "b", "v": 9}, {"pk": "c", "v": 1}, {"pk": "d"}]`)

	c.change(func() {
		record(c.shard("left"), 0, "REMOVE", "b", "")
		c.shard("left").trimmed, keys = 2, keys[2:]
	})
	c.shows(`"needs_resync":true`, "shard left")
	c.do("resync")
	c.reaches(all, `[{"pk": "c", "v": 1}, {"pk": "d"}]`)

	c.stop()
	c.change(func() { view = "NEW_AND_OLD_IMAGES" })
	c.start()
	c.shows(`"needs_resync":true`, "has a new stream")
}

func TestSQSRedeliveriesAreHarmless(t *testing.T) {
	c := newCloud(t)
	var waiting []blockOf
	deleted, deleting := map[string]bool{}, false
	send := func(id, body string) {
		c.change(func() { waiting = append(waiting, blockOf{"MessageId": id, "ReceiptHandle": id, "Body": body}) })
	}
	c.handlers = map[string]func(awsRequest) any{
		"GetQueueUrl":        func(awsRequest) any { return blockOf{"QueueUrl": c.url + "/1/jobs"} },
		"GetQueueAttributes": func(awsRequest) any { return blockOf{} },
		"ReceiveMessage": func(in awsRequest) any {
			if in.MaxNumberOfMessages > 10 {
				return "InvalidParameterValue"
			}
			batch := waiting
			waiting = nil
			return blockOf{"Messages": batch}
		},
		"DeleteMessageBatch": func(in awsRequest) any {
			out, entries := map[string][]blockOf{}, map[string]bool{}
			for _, e := range in.Entries {
				if entries[e.ID] {
					return "BatchEntryIdsNotDistinct"
				} else if entries[e.ID] = true; !deleting {
					out["Failed"] = append(out["Failed"], blockOf{"Id": e.ID, "Code": "InternalError"})
					continue
				}
				if a, err := c.ask(`SELECT 1 FROM docs WHERE _id = 'last'`); e.ReceiptHandle == "last" && (err != nil || len(a.Results) == 0) {
					t.Errorf("a message was deleted before it was stored (%v)", err)
				}
				deleted[e.ReceiptHandle], out["Successful"] = true, append(out["Successful"], blockOf{"Id": e.ID})
			}
			return out
		},
	}
	gone := func(id string) {
		t.Helper()
		c.until(id+" is deleted", func() (done bool) {
			c.change(func() { done = deleted[id] })
			return done
		})
	}
	c.fail("GetQueueUrl", "QueueDoesNotExist")
	queue := blockOf{"queue_name": "jobs", "settings": blockOf{"sqs_receivers": 2}}
	c.refuses("sqs", c.integration(), queue, "check queue_name")
	c.query(`ALTER TABLE docs SET (merge_rules = {'hits': 'add'})`)
	const hit, total = `{"_id": "page", "hits": 1}`, `SELECT hits FROM docs WHERE _id = 'page'`
	send("1", hit)
	send("1", hit)
	send("2", hit)
	send("bad", `{`)
	c.must(c.try("sqs", c.integration(), queue))
	c.reaches(total, `[{"hits": 2}]`)

	c.stop()
	c.change(func() { deleting = true })
	send("1", hit)
	send("bad", `{`)
	c.start()
	gone("1")
	gone("bad")
	send("1", hit) // A copy outlives the deletion.
	send("last", `{"n": 1}`)
	gone("last")
	c.expect(total, `[{"hits": 2}]`)
	c.shows(`"total_processed_items":4`, `"refused_items":1`)
}
