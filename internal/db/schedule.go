package db

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/robfig/cron/v3"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

const (
	schedulePrefix = "schedule/"
	maxSchedules   = 10_000
)

// The states of a schedule's query or webhook, when the last run went wrong.
const (
	passingTrouble   = "WARNING" // The next run is tried as usual.
	permanentTrouble = "ERROR"   // The schedule waits to be resumed.
)

// Trouble is how the last run of a schedule went wrong.
type Trouble struct {
	State   string `json:"state"`
	Message string `json:"message"`
}

func troubleOf(err error) *Trouble {
	switch kind := fault.KindOf(err); {
	case err == nil:
		return nil
	case kind == fault.Unauthenticated || kind == fault.Forbidden || kind == fault.Invalid:
		return &Trouble{permanentTrouble, err.Error()}
	}
	return &Trouble{passingTrouble, err.Error()}
}

// Schedule describes a lambda that runs by itself.
type Schedule struct {
	RRN            string    `json:"rrn"`
	Workspace      string    `json:"workspace"`
	Lambda         string    `json:"ql_name"`
	Tag            string    `json:"tag,omitzero"`
	Version        string    `json:"version,omitzero"`
	Cron           string    `json:"cron_string"`
	Total          int64     `json:"total_times_to_execute,omitzero"`
	Count          int64     `json:"execution_count"`
	Next           time.Time `json:"next_execution_date,omitzero"`
	Completed      time.Time `json:"last_completion_date,omitzero"`
	LastQuery      string    `json:"last_query_id,omitzero"`
	WebhookURL     string    `json:"webhook_url,omitzero"`
	WebhookPayload string    `json:"webhook_payload,omitzero"`
	QueryTrouble   *Trouble  `json:"query_execution_status,omitzero"`
	WebhookTrouble *Trouble  `json:"webhook_execution_status,omitzero"`
}

func (s *Schedule) selector() Selector {
	return Selector{Name{Workspace: s.Workspace, Name: s.Lambda}, s.Version, s.Tag}
}

// ScheduleChange holds the settings of a schedule that can change. Nil leaves one as it is.
type ScheduleChange struct {
	APIKey         string  `json:"apikey"` // The key to run with. A new schedule's default is the caller's.
	Total          *int64  `json:"total_times_to_execute"`
	WebhookURL     *string `json:"webhook_url"`
	WebhookAuth    *string `json:"webhook_auth_header"`
	WebhookPayload *string `json:"webhook_payload"`
	Resume         bool    `json:"resume_permanent_error"`
}

// ScheduleSpec holds the settings of a new schedule.
type ScheduleSpec struct {
	Cron string `json:"cron_string"`
	ScheduleChange
}

// schedule is what is stored. A published one is replaced, never changed.
type schedule struct {
	Schedule
	KeyID       string `json:"key_id"` // Empty if it was made with authentication off.
	WebhookAuth string `json:"webhook_auth_header"`
}

// schedules holds a timer for each schedule, so waiting costs nothing.
type schedules struct {
	mu      sync.Mutex // Taken after DB.ddl.
	byRRN   map[string]schedule
	timers  map[string]*time.Timer
	firing  map[string]context.CancelFunc
	running context.Context // Lasts while this node is the one that runs them.
}

func (d *DB) applySchedules(_ context.Context, _ meta.Reader, changes []meta.Pair) error {
	d.schedules.mu.Lock()
	defer d.schedules.mu.Unlock()
	for _, pair := range changes {
		if pair.Value == nil {
			d.schedules.remove(pair.Key[len(schedulePrefix):])
		} else if s, err := meta.Decode[schedule](pair); err != nil {
			return err
		} else {
			d.arm(s)
		}
	}
	return nil
}

// runSchedules makes this node the one that runs schedules, until ctx ends. A time that passed while none did is run
// once, now.
func (d *DB) runSchedules(ctx context.Context) {
	ss := &d.schedules
	rearm := func() {
		ss.mu.Lock()
		defer ss.mu.Unlock()
		ss.running = ctx
		for _, s := range ss.byRRN {
			d.arm(s)
		}
	}
	d.ddl.Lock() // Catches up with the runs that another node recorded.
	rearm()
	d.ddl.Unlock()
	<-ctx.Done()
	rearm()
}

// arm publishes a schedule, and sets its timer if this node runs schedules. The caller holds schedules.mu.
func (d *DB) arm(s schedule) {
	ss, ctx := &d.schedules, d.schedules.running
	ss.disarm(s.RRN)
	if ss.byRRN[s.RRN] = s; !s.Next.IsZero() && ss.firing[s.RRN] == nil && ctx != nil && ctx.Err() == nil {
		ss.timers[s.RRN] = time.AfterFunc(time.Until(s.Next), func() { d.lifetime.spawn(func() { d.fire(ctx, s.RRN) }) })
	}
}

// remove forgets a schedule, and stops a run that is under way.
func (ss *schedules) remove(rrn string) {
	ss.disarm(rrn)
	delete(ss.byRRN, rrn)
	if cancel := ss.firing[rrn]; cancel != nil {
		cancel()
	}
}

func (ss *schedules) disarm(rrn string) {
	if timer := ss.timers[rrn]; timer != nil {
		timer.Stop()
		delete(ss.timers, rrn)
	}
}

// nextRun returns the first time after now that a cron string names. It is in UTC unless it starts with CRON_TZ=.
func nextRun(text string, now time.Time) (time.Time, error) {
	if !strings.HasPrefix(text, "CRON_TZ=") || !strings.Contains(text, " ") {
		text = "CRON_TZ=UTC " + text
	}
	parsed, err := cron.ParseStandard(text)
	if err != nil {
		return time.Time{}, fault.New(fault.Invalid, "cron_string is not valid: %.200v", err)
	}
	next := parsed.Next(now).UTC()
	if next.IsZero() {
		err = fault.New(fault.Invalid, "cron_string names no time in the next five years")
	}
	return next, err
}

// keep works out a schedule's next run, and stores it. The caller holds schedules.mu.
func (d *DB) keep(ctx context.Context, s *schedule) (err error) {
	stuck := func(t *Trouble) bool { return t != nil && t.State == permanentTrouble }
	if stuck(s.QueryTrouble) || stuck(s.WebhookTrouble) || s.Total > 0 && s.Count >= s.Total {
		s.Next = time.Time{}
	} else if s.Next.IsZero() {
		s.Next, err = nextRun(s.Cron, time.Now())
	}
	if err != nil {
		return err
	}
	return meta.Save(ctx, d.meta, map[string]any{schedulePrefix + s.RRN: s})
}

// fire runs a schedule once. The run is recorded only after its webhook, so one that a stop cuts short is run again.
func (d *DB) fire(ctx context.Context, rrn string) {
	ss := &d.schedules
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ss.mu.Lock()
	s, exists := ss.byRRN[rrn]
	if !exists || s.Next.IsZero() || ss.firing[rrn] != nil || ctx.Err() != nil {
		ss.mu.Unlock()
		return
	}
	if time.Now().Before(s.Next) { // The wall clock was set back, or this timer is stale.
		d.arm(s)
		ss.mu.Unlock()
		return
	}
	ss.firing[rrn] = cancel
	ss.mu.Unlock()

	job, queryErr := d.runScheduled(ctx, &s)
	var webhookErr error
	if queryErr == nil && s.WebhookURL != "" {
		webhookErr = d.callWebhook(ctx, &s, job)
	}

	d.ddl.Lock()
	defer d.ddl.Unlock()
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.firing, rrn)
	if s, exists = ss.byRRN[rrn]; !exists {
		return
	}
	if ctx.Err() != nil && cmp.Or(queryErr, webhookErr) != nil {
		d.arm(s) // The node may be running schedules again by now.
		return
	}
	s.QueryTrouble, s.WebhookTrouble, s.Next = troubleOf(queryErr), troubleOf(webhookErr), time.Time{}
	if job != nil {
		s.Count, s.LastQuery, s.Completed = s.Count+1, job.ID.String(), time.Now().UTC().Truncate(time.Second)
	}
	if err := cmp.Or(queryErr, webhookErr); err != nil {
		d.opts.Logger.Warn("a scheduled lambda failed", "rrn", rrn, "query_id", s.LastQuery, "kind", fault.KindOf(err))
	}
	if err := d.keep(context.WithoutCancel(ctx), &s); err != nil {
		d.opts.Logger.Error("recording the run of a scheduled lambda", "rrn", rrn, "error", err)
	}
	d.arm(s)
}

// runner returns the session that a schedule runs in, if that may still do all that the schedule does.
func (d *DB) runner(s *schedule) (*Session, error) {
	session := &d.admin
	if s.KeyID != "" {
		who, err := d.keys.KeyPrincipal(s.KeyID)
		if err != nil {
			return nil, err
		}
		session = d.session(who)
	}
	return session, session.allow(s.needs(), s.Workspace)
}

func (s *schedule) needs() auth.Action {
	if s.WebhookURL != "" {
		return auth.ExecuteQueryLambda | auth.ExportData
	}
	return auth.ExecuteQueryLambda
}

func (d *DB) runScheduled(ctx context.Context, s *schedule) (job *Job, err error) {
	var q Query
	session, err := d.runner(s)
	if err == nil {
		session, err = session.OpenLambda(s.selector(), nil, &q)
	}
	if err == nil {
		job, err = session.Submit(q, true)
	}
	if err != nil {
		return nil, err
	}
	select {
	case <-job.Done():
	case <-ctx.Done():
		job.Cancel()
	}
	return job, job.Err()
}

// need returns an error if a schedule runs a version or tag that l does not have.
func (ss *schedules) need(l *Lambda) error {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	var broken []string
	for rrn, s := range ss.byRRN {
		if sel := s.selector(); sel.Name == l.Name {
			if _, err := l.Pick(sel); err != nil || len(l.Versions) == 0 {
				broken = append(broken, "scheduled lambda "+rrn)
			}
		}
	}
	if slices.Sort(broken); broken != nil {
		return fault.New(fault.Dependent, "that part of lambda %s is used by %s", l.Name, brieflyList(broken))
	}
	return nil
}

// CreateSchedule makes a lambda run by itself, with its default parameters.
func (s *Session) CreateSchedule(ctx context.Context, sel Selector, spec ScheduleSpec) (Schedule, error) {
	if err := s.allow(auth.CreateScheduledLambda, sel.Workspace); err != nil {
		return Schedule{}, err
	}
	d := s.db
	d.ddl.Lock()
	defer d.ddl.Unlock()
	l, err := d.lambdas.get(sel.Name)
	if err == nil {
		_, err = l.Pick(sel)
	}
	if sel.Version != "" && sel.Tag != "" {
		err = fault.New(fault.Invalid, "give a tag or a version, not both")
	} else if sel.Version == "" {
		sel.Tag = cmp.Or(sel.Tag, LatestTag)
	}
	d.schedules.mu.Lock()
	defer d.schedules.mu.Unlock()
	if len(d.schedules.byRRN) >= maxSchedules {
		err = fault.New(fault.Conflict, "there are %d scheduled lambdas already", maxSchedules)
	}
	if err != nil {
		return Schedule{}, err
	}
	return s.saveSchedule(ctx, "create schedule", spec.ScheduleChange, schedule{KeyID: s.actor().KeyID(), Schedule: Schedule{
		RRN: "rrn:sl:basalt:" + uuid.NewString(), Workspace: l.Workspace, Lambda: l.Name.Name, Tag: sel.Tag, Version: sel.Version, Cron: spec.Cron,
	}})
}

// UpdateSchedule changes a schedule. Steering what another key reads is for an admin: anybody else must give a key.
func (s *Session) UpdateSchedule(ctx context.Context, workspace, rrn string, c ScheduleChange) (Schedule, error) {
	s.db.ddl.Lock()
	defer s.db.ddl.Unlock()
	s.db.schedules.mu.Lock()
	defer s.db.schedules.mu.Unlock()
	old, err := s.findSchedule(auth.CreateScheduledLambda, workspace, rrn)
	if err != nil {
		return Schedule{}, err
	}
	if c.APIKey == "" && !s.steers(&old) {
		return Schedule{}, fault.New(fault.Forbidden, "the schedule runs with another key: give apikey to take it over")
	}
	return s.saveSchedule(ctx, "update schedule", c, old)
}

func (s *Session) steers(sc *schedule) bool {
	return s.isAdmin() || sc.KeyID != "" && sc.KeyID == s.actor().KeyID()
}

func (s *Session) saveSchedule(ctx context.Context, verb string, c ScheduleChange, sc schedule) (_ Schedule, err error) {
	d := s.db
	defer s.audit(&err, verb, sc.RRN+" of "+sc.selector().String())
	if !s.steers(&sc) { // Another's secrets do not change hands.
		sc.WebhookURL, sc.WebhookAuth, sc.WebhookPayload = "", "", ""
	}
	if c.APIKey != "" {
		who, err := d.keys.Authenticate(c.APIKey)
		if err != nil {
			return Schedule{}, fault.New(fault.Invalid, "apikey cannot be used: %v", err)
		}
		sc.KeyID = who.KeyID()
	}
	if c.WebhookURL != nil && *c.WebhookURL != sc.WebhookURL && *c.WebhookURL != hideSecrets(sc.WebhookURL) {
		sc.WebhookURL, sc.WebhookAuth = *c.WebhookURL, "" // The header was meant for the old address.
	}
	override(&sc.Total, c.Total)
	override(&sc.WebhookAuth, c.WebhookAuth)
	override(&sc.WebhookPayload, c.WebhookPayload)
	if c.Resume {
		sc.QueryTrouble, sc.WebhookTrouble = nil, nil
	}
	if sc.Total < 0 {
		return Schedule{}, fault.New(fault.Invalid, "total_times_to_execute cannot be negative")
	}
	_, err = d.runner(&sc)
	if err := cmp.Or(s.allow(sc.needs(), sc.Workspace), err, d.checkWebhook(&sc)); err != nil {
		return Schedule{}, err
	}
	if err := d.keep(ctx, &sc); err != nil {
		return Schedule{}, err
	}
	d.arm(sc)
	return s.showSchedule(sc), nil
}

// findSchedule needs schedules.mu. With no workspace, the schedule's own is taken.
func (s *Session) findSchedule(action auth.Action, workspace, rrn string) (schedule, error) {
	sc, exists := s.db.schedules.byRRN[rrn]
	workspace = cmp.Or(workspace, sc.Workspace, DefaultWorkspace)
	if err := s.allow(action, workspace); err != nil {
		return sc, err
	}
	if !exists || sc.Workspace != workspace {
		return sc, fault.New(fault.NotFound, "scheduled lambda %.100q does not exist", rrn)
	}
	return sc, nil
}

// showSchedule leaves out, for all but those who steer the schedule, what may hold a secret or another's data.
func (s *Session) showSchedule(sc schedule) Schedule {
	shown := sc.Schedule
	if shown.WebhookURL = hideSecrets(shown.WebhookURL); !s.steers(&sc) {
		shown.WebhookURL, shown.WebhookPayload = "", ""
		if t := shown.QueryTrouble; t != nil {
			shown.QueryTrouble = &Trouble{t.State, "the query failed"}
		}
	}
	return shown
}

// Schedule describes one schedule.
func (s *Session) Schedule(workspace, rrn string) (Schedule, error) {
	s.db.schedules.mu.Lock()
	defer s.db.schedules.mu.Unlock()
	sc, err := s.findSchedule(auth.ListResources, workspace, rrn)
	return s.showSchedule(sc), err
}

// Schedules lists the schedules of a workspace, or for "" all that the session may list.
func (s *Session) Schedules(ctx context.Context, workspace string) ([]Schedule, error) {
	if err := s.allowListing(ctx, workspace); err != nil {
		return nil, err
	}
	ss := &s.db.schedules
	ss.mu.Lock()
	defer ss.mu.Unlock()
	list := []Schedule{}
	for _, rrn := range slices.Sorted(maps.Keys(ss.byRRN)) {
		if sc := ss.byRRN[rrn]; cmp.Or(workspace, sc.Workspace) == sc.Workspace && s.may(auth.ListResources, sc.Workspace) {
			list = append(list, s.showSchedule(sc))
		}
	}
	return list, nil
}

// DeleteSchedule deletes a schedule, and stops a run that is under way.
func (s *Session) DeleteSchedule(ctx context.Context, workspace, rrn string) (_ Schedule, err error) {
	defer s.audit(&err, "delete schedule", rrn)
	s.db.ddl.Lock()
	defer s.db.ddl.Unlock()
	ss := &s.db.schedules
	ss.mu.Lock()
	defer ss.mu.Unlock()
	sc, err := s.findSchedule(auth.DeleteScheduledLambda, workspace, rrn)
	if err == nil {
		err = meta.Save(ctx, s.db.meta, map[string]any{schedulePrefix + rrn: nil})
	}
	if err != nil {
		return Schedule{}, err
	}
	ss.remove(rrn)
	return s.showSchedule(sc), nil
}
