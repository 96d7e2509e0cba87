package events

import (
	"math/rand/v2"
	"strings"
)

const commonWords = `the to a and of in is for on it with was not my this that at from but have after when no
be are we you can an by or as all again still very please only before new now one more while our your too`

const nouns = `account address agent alert amount answer article attempt author badge balance banner basket
bill blanket board bonus book bottle bracelet brand browser budget bundle button cable calendar camera
candle card carpet carrier cart catalog chair channel charger checkout client code colour comment contract
coupon courier curtain cushion customer dashboard date deal desk detail device discount document domain
driver email engine error event fabric feature fee field file folder form frame friend garden gift glove
guide handle headphone helmet holiday hour image invoice issue item jacket kettle keyboard kitchen label
lamp language laptop layout letter limit link list location login machine manager manual market member
menu message method minute mirror mobile model moment month network note number offer office option
owner package page parcel partner password payment phone photo picture pillow plan player pocket price
printer problem product profile program question queue reason receipt region request result reward
router sample scarf schedule screen season seller server service session shirt shoe signal size speaker
station store street summer supplier system table tablet team ticket timeout token towel trainer trial
user value vendor version video voucher wallet warehouse website week window winter`

const adjectives = `bright broken calm careful cheap clean clear close cold correct dark deep direct exact
fair final firm fresh great helpful honest large late light loud narrow neat nice normal odd perfect plain
polite poor quick quiet rare recent rough round safe secure sharp short silent slow small smart smooth
soft solid strange strong sudden sweet thick tight usual warm weak wide wrong`

// Only verbs that inflect regularly, with no doubled consonant.
const verbs = `accept add adjust allow approve archive arrange ask assign block browse calculate call change
charge check click collect combine compare complete compute configure confirm connect convert count
cover create damage decline define delete deliver deploy design display download edit enable enter examine
expect expire export extend fail fill filter fold follow format generate group help import improve include
insert inspect install invite join limit load locate lock look manage mark measure merge mount move name
need open order pack paint place post prepare present print process produce promote protect purchase rate
receive record redeem reduce refund register reject release remove renew repair replace report reserve
resolve restore return review save scale scroll seal select settle share sign sort start stock stream
subscribe suggest support sync test track train trust turn type update upgrade upload use validate view
visit wait want work`

// vocabulary is several thousand words, the most frequent first: function words, plain forms,
// inflections, then coinages with a prefix.
var vocabulary = buildVocabulary()

func buildVocabulary() []string {
	plain := strings.Fields(nouns + " " + adjectives + " " + verbs)
	var inflected, coined []string
	for _, noun := range strings.Fields(nouns) {
		if strings.HasSuffix(noun, "s") {
			noun += "e"
		}
		inflected = append(inflected, noun+"s")
	}
	for _, adjective := range strings.Fields(adjectives) {
		inflected = append(inflected, adjective+"ly")
		coined = append(coined, adjective+"ness")
	}
	for _, verb := range strings.Fields(verbs) {
		stem := strings.TrimSuffix(verb, "e")
		forms := []string{verb, stem + "ed", stem + "ing", stem + "er", stem + "able"}
		inflected = append(inflected, forms[1:]...)
		for _, prefix := range []string{"re", "un", "pre", "over", "auto"} {
			for _, form := range forms {
				coined = append(coined, prefix+form)
			}
		}
	}

	words := strings.Fields(commonWords)
	seen := map[string]bool{}
	random := rand.New(rand.NewPCG(0, 0))
	for _, tier := range [][]string{plain, inflected, coined} {
		random.Shuffle(len(tier), func(i, j int) { tier[i], tier[j] = tier[j], tier[i] })
		for _, word := range tier {
			if !seen[word] {
				seen[word] = true
				words = append(words, word)
			}
		}
	}
	return words
}

// Each list has its most frequent value first.
var (
	eventTypes = strings.Fields("view click search scroll add_to_cart login purchase share review logout refund signup")
	channels   = strings.Fields("web app email ads social partner")
	systems    = strings.Fields("android ios windows macos linux chromeos")
	browsers   = strings.Fields("chrome safari edge firefox samsung opera brave")
	countries  = strings.Fields(`US IN DE GB BR JP FR CA MX ID IT ES AU KR NL PL TR SE AR ZA NG VN TH PH EG CO CH BE
		AT NO DK FI IE PT CZ RO GR HU NZ CL`)
	sections  = strings.Fields("p shop deals blog help home sport toys books audio")
	tagNames  = strings.Fields(nouns)
	slugWords = strings.Fields(nouns + " " + adjectives)
	failures  = []int{404, 500, 403, 429, 503, 400, 401, 502}
	errorName = map[int]string{
		400: "bad_request", 401: "expired_token", 403: "forbidden", 404: "not_found",
		429: "rate_limited", 500: "internal", 502: "bad_gateway", 503: "unavailable",
	}
	cityStarts = strings.Fields(`Ash Bel Bran Cal Car Dun East Elm Fair Glen Green Hart High Kings Lake Lin Mar Mill
		New North Oak Port Red Ros San South Spring Stan Wal West Win Wood`)
	cityEnds = strings.Fields(`ton ford ville field burg mont dale port wood bridge ham ley stead view haven mouth
		bury wick by land more side gate well crest brook worth minster ridge shore`)
)
