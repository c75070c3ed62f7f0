//! The parts that need no server. `tests/fleet` has the rest.

use super::JoinError;
use super::inbox::{CAPACITY, Inbox};
use super::names::{Id, Names};
use super::record::{Action, Outage, Request, View};
use super::tie::Tie;
use crate::Breaker;
use crate::circuit::{FailureKind, Machine, Outcome, Ticket};
use crate::observe::State;
use crate::time::{Time, Wait};
use breaker_options::{Options, Settings};
use std::collections::HashSet;
use std::time::Duration;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn id(name: &str, key: Option<&str>) -> Id {
    Id { name: name.into(), key: key.map(Into::into) }
}

#[test]
fn names_are_those_of_format_1() {
    let names = Names::new("shop");
    assert_eq!(names.record("db", None), "breaker:4:shop:2:db:circuit");
    assert_eq!(names.record("db", Some("eu")), "breaker:4:shop:2:db:key:eu");
    assert_eq!(names.index("db"), "breaker:4:shop:2:db:open");
    assert_eq!(names.channel(3), "breaker:4:shop:db3");
}

#[test]
fn no_two_circuits_share_a_name_and_each_reads_back() {
    let texts = ["", ":", "a", "a:1:a", "1:a", "é", "circuit", "a:key:", "open", "\0\r\n*"];
    let mut seen = HashSet::new();
    for (namespace, name) in texts.iter().flat_map(|first| texts.map(|second| (first, second))) {
        let names = Names::new(namespace);
        assert!(seen.insert(names.index(name)));
        for key in texts.map(Some).into_iter().chain([None]) {
            let record = names.record(name, key);
            assert_eq!(names.id(record.as_bytes()), Some(id(name, key)));
            assert_eq!(Names::new("other").id(record.as_bytes()), None);
            assert!(seen.insert(record));
        }
    }
}

#[test]
fn a_message_that_names_no_record_is_ignored() {
    let names = Names::new("n");
    for rest in ["", "x:db:circuit", "99:db:circuit", "1:é:circuit", "2:db:open", "2:db"] {
        assert_eq!(names.id(format!("breaker:1:n:{rest}").as_bytes()), None, "{rest}");
    }
    assert_eq!(names.id(b"\xff"), None);
    let with_key_of = |length| names.id(names.record("db", Some(&"k".repeat(length))).as_bytes());
    assert!(with_key_of(512).is_some());
    assert_eq!(with_key_of(513), None);
}

#[test]
fn the_inbox_stays_bounded_and_says_when_it_lost_something() {
    let inbox = Inbox::default();
    let fill = |count: usize| (0..count).for_each(|n| inbox.changed(id(&n.to_string(), None)));
    fill(CAPACITY);
    inbox.heard(id("heard", None));
    let mail = inbox.take(Duration::MAX);
    assert_eq!((mail.changed.len(), mail.heard.len(), mail.overflowed), (CAPACITY, 1, false));

    fill(3 * CAPACITY);
    let mail = inbox.take(Duration::MAX);
    assert_eq!((mail.changed.len(), mail.heard.len(), mail.overflowed), (CAPACITY, 0, true));
}

#[test]
fn the_inbox_waits_until_the_limit_or_its_closing() {
    let (inbox, start) = (Inbox::default(), std::time::Instant::now());
    inbox.take(ms(20));
    inbox.heard(id("db", None));
    inbox.sleep(ms(20));
    assert!(start.elapsed() >= ms(40) && !inbox.is_closed());

    inbox.close();
    inbox.sleep(Duration::MAX);
    inbox.take(Duration::MAX);
    assert!(inbox.is_closed());
}

#[test]
fn requests_and_answers_are_in_the_script_s_order() {
    let arguments = |action| {
        let (longest_wait, longest_lease) = (ms(8), Duration::MAX);
        Request { action, round: Some(5), counts: true, quorum: 7, longest_wait, longest_lease }
            .arguments()
    };
    let numbers = |length, backoff| [length, backoff, 5, 1, 7, 8, u32::MAX.into()];
    assert_eq!(arguments(Action::Look), ("look", numbers(0, 0)));
    assert_eq!(arguments(opened(2, 3)), ("opened", numbers(2, 3)));
    assert_eq!(arguments(Action::Closed), ("closed", numbers(0, 0)));
    assert_eq!(arguments(Action::Claim(ms(2))), ("claim", numbers(2, 0)));
    assert_eq!(arguments(Action::Probing(ms(2))), ("probing", numbers(2, 0)));

    let view = |state: &str| View::from((state.to_owned(), [2, 3, 4, 5, 6, 1]));
    let (wait_left, backoff, lease_left) = (ms(4), ms(5), ms(6));
    let outage = Outage { round: 2, probe: 3, wait_left, backoff, lease_left, lease_is_ours: true };
    assert_eq!(
        ["open", "closed", "silent"].map(view),
        [View::Open(outage), View::Closed, View::Silent]
    );
}

#[test]
fn errors_say_what_to_do() {
    assert!(JoinError::AlreadyJoined.to_string().contains("drop that guard first"));
    assert!(JoinError::ZeroQuorum.to_string().contains("at least 1"));
}

#[test]
fn only_a_call_that_could_probe_is_demand() {
    let breaker = Breaker::builder("demand").reset(ms(3_600_000)).build().unwrap();
    let circuit = breaker.circuit();
    let demand_of = |timeout| {
        let _ = circuit.admit(timeout);
        circuit.demand.take()
    };
    assert_eq!(demand_of(None), None);
    breaker.trip();
    assert_eq!(demand_of(None), None);

    breaker.close();
    circuit.step(|machine, now| {
        machine.follow_opening(Duration::ZERO, Duration::ZERO, now);
        machine.fleet.hold = Some(Wait { start: now(), length: Duration::MAX });
    });
    assert_eq!(demand_of(None), Some(ms(1)));
    assert_eq!(demand_of(Some(ms(70))), Some(ms(70)));
    assert_eq!(demand_of(Some(Duration::MAX)), Some(ms(u32::MAX.into())));
    assert_eq!(circuit.demand.take(), None);
}

/// A machine and its tie on a fake clock. `reset` is 10 s, and `max_reset` 40 s.
struct Replica {
    machine: Machine,
    tie: Tie,
    settings: Settings,
    now: Time,
    demand: Option<Duration>,
}

const RESET: u64 = 10_000;
const CLAIM: Action = Action::Claim(ms(750));

fn opened(wait: u64, backoff: u64) -> Action {
    Action::Opened { wait: ms(wait), backoff: ms(backoff) }
}

fn outage(round: u64, wait_left: u64) -> Outage {
    Outage { round, wait_left: ms(wait_left), backoff: ms(RESET), ..Outage::default() }
}

fn leased(round: u64, lease_left: u64, lease_is_ours: bool) -> View {
    View::Open(Outage { lease_left: ms(lease_left), lease_is_ours, ..outage(round, 0) })
}

impl Replica {
    fn linked(quorum: u32) -> Self {
        let mut settings = Options::NONE.settings();
        (settings.reset, settings.max_reset) = (ms(RESET), Some(ms(4 * RESET)));
        let machine = Machine::new(settings, fastrand::Rng::with_seed(0));
        let mut replica =
            Self { machine, tie: Tie::new(quorum), settings, now: Time(0), demand: None };
        assert_eq!(replica.hear(View::Silent).action, Action::Look);
        replica
    }

    /// Half-open and held, in round 1.
    fn held(quorum: u32) -> Self {
        let mut replica = Self::linked(quorum);
        replica.hear(View::Open(outage(1, 0)));
        replica
    }

    fn pass(&mut self, millis: u64) -> State {
        let now = self.now + ms(millis);
        self.now = now;
        self.machine.advance(|| now);
        self.machine.state()
    }

    fn call(&mut self) -> Result<Ticket, Option<Duration>> {
        let now = self.now;
        self.demand = Some(ms(1));
        self.machine.admit(None, || now)
    }

    fn end(&mut self, ticket: Ticket, outcome: Outcome) {
        self.machine.report(ticket, outcome, Default::default(), || self.now);
    }

    fn request(&mut self, stale: bool) -> Option<Request> {
        self.tie.request(&mut self.machine, &self.settings, stale, self.now)
    }

    fn answer(&mut self, request: Request, view: View) -> Request {
        self.tie.apply(&mut self.machine, &request, view, self.now, self.now);
        self.pass(0);
        request
    }

    /// One exchange, whatever there is to say.
    fn hear(&mut self, view: View) -> Request {
        let request = self.request(true).unwrap();
        self.answer(request, view)
    }

    /// What the worker's next tick would send.
    fn tick(&mut self) -> Option<Request> {
        self.tie.is_due(self.demand.take(), self.now).then(|| self.request(false))?
    }

    /// Calls each millisecond until the lease is claimed, and gives how long that took.
    fn claim(&mut self, answer: View) -> u64 {
        let claimed = (0..100_000).find(|_| {
            assert!(self.call().is_err());
            let request = self.tick().map(|request| self.answer(request, answer).action);
            self.pass(request.is_none().into());
            request == Some(CLAIM)
        });
        claimed.unwrap()
    }

    fn fail_a_probe(&mut self, round: u64, answer: Outage) -> Request {
        self.claim(leased(round, 750, true));
        let probe = self.call().unwrap();
        self.end(probe, Outcome::failure(FailureKind::Error));
        self.hear(View::Open(answer))
    }
}

#[test]
fn opening_alone_is_a_vote_and_closing_alone_withdraws_it() {
    let mut replica = Replica::linked(2);
    replica.machine.close(crate::Reason::Manual);
    assert_eq!(replica.request(false), None, "it was closed already");

    replica.machine.trip(|| Time(0));
    replica.pass(1000);
    let vote = replica.hear(View::Closed);
    assert_eq!((vote.action, vote.round), (opened(9000, RESET), None));
    assert_eq!(replica.pass(0), State::Open, "an old outage's end closes nothing");
    assert_eq!(replica.request(false), None);

    replica.pass(9000);
    let probe = replica.call().unwrap();
    assert_eq!((replica.tick(), replica.request(false)), (None, None));
    replica.end(probe, Outcome::Success);
    let withdrawal = replica.hear(View::Silent);
    assert_eq!((withdrawal.action, withdrawal.round), (Action::Closed, None));
}

#[test]
fn requests_carry_the_limits_of_the_settings() {
    let mut replica = Replica::linked(3);
    replica.settings.jitter = Some(0.25);
    let limits = |request: Request| (request.quorum, request.longest_wait, request.longest_lease);
    assert_eq!(limits(replica.hear(View::Silent)), (3, ms(50_000), ms(10_250)));
    replica.tie.is_due(Some(ms(20_000)), Time(0));
    assert_eq!(replica.hear(View::Silent).longest_lease, ms(20_250));
}

#[test]
fn the_fleet_s_word_opens_holds_and_closes_without_an_echo() {
    let mut replica = Replica::linked(2);
    replica.hear(View::Open(outage(1, 3000)));
    assert_eq!(replica.call().err(), Some(Some(ms(3000))));
    assert_eq!((replica.tick(), replica.request(false)), (None, None));

    assert_eq!(replica.pass(3000), State::HalfOpen);
    assert_eq!(replica.tick(), None, "a call during the wait claims nothing");
    assert_eq!(replica.call().err(), Some(None));
    replica.hear(View::Open(outage(1, 1)));
    assert_eq!(replica.pass(0), State::HalfOpen, "one round is one wait");

    replica.hear(View::Closed);
    assert_eq!(replica.pass(0), State::Closed);
    assert!(!replica.tie.is_following() && replica.request(false).is_none());
}

#[test]
fn the_longer_wait_stands_and_backoff_is_shared_up_to_max_reset() {
    let mut replica = Replica::linked(2);
    replica.machine.trip(|| Time(0));
    replica.hear(View::Open(Outage { backoff: ms(20_000), ..outage(1, 3000) }));
    assert_eq!(
        (replica.call().err(), replica.machine.backoff()),
        (Some(Some(ms(RESET))), ms(20_000))
    );
    replica.hear(View::Open(Outage { backoff: Duration::MAX, ..outage(2, 30_000) }));
    assert_eq!(
        (replica.call().err(), replica.machine.backoff()),
        (Some(Some(ms(30_000))), ms(40_000))
    );

    replica.pass(30_000);
    let generation = replica.machine.generation();
    replica.hear(View::Open(outage(3, 0)));
    assert_eq!(replica.machine.generation(), generation, "a wait that is over reopens nothing");
}

#[test]
fn a_grant_lapses_before_the_lease_unless_a_probe_starts() {
    let mut replica = Replica::held(2);
    replica.claim(leased(1, 750, true));
    replica.pass(500);
    replica.hear(leased(1, 750, true));
    assert!(replica.call().is_err(), "only a claim is a grant");

    replica.claim(leased(1, 750, true));
    replica.pass(499);
    let probe = replica.call().unwrap();
    let probing = replica.tick().unwrap();
    assert_eq!((probing.action, probing.counts), (Action::Probing(ms(10_250)), true));
    let extended = Outage { probe: 1, lease_left: ms(10_250), lease_is_ours: true, ..outage(1, 0) };
    replica.answer(probing, View::Open(extended));

    replica.pass(9999);
    replica.end(probe, Outcome::Cancelled);
    let probe = replica.call().expect("the lease is still its own");
    replica.end(probe, Outcome::Success);
    let closing = replica.hear(View::Closed);
    assert_eq!((closing.action, closing.round), (Action::Closed, Some(1)));
}

#[test]
fn a_refused_claim_is_repeated_when_the_lease_ends_or_within_a_second() {
    let mut replica = Replica::held(2);
    assert_eq!(replica.claim(leased(1, 300, false)), 0);
    assert_eq!(replica.claim(leased(1, 5000, false)), 300);
    assert_eq!(replica.claim(leased(1, 5000, false)), 1000);
    replica.pass(1000);
    assert_eq!(replica.tick(), None, "without a new call it stops");
    replica.claim(View::Silent);
    assert!(replica.call().is_ok(), "the record is gone");
}

#[test]
fn the_latest_to_fail_claims_last() {
    let mut replica = Replica::held(2);
    let failure = replica.fail_a_probe(1, outage(2, 20_000));
    assert_eq!((failure.action, failure.round), (opened(20_000, 20_000), Some(1)));
    assert_eq!(replica.claim(View::Open(outage(3, 100))), 20_400);
    assert_eq!(replica.claim(View::Open(outage(4, 100))), 300);
    assert_eq!(replica.claim(View::Closed), 234);

    replica.hear(View::Open(outage(5, 100)));
    assert_eq!(replica.claim(View::Closed), 100, "a new outage forgets it");
}

#[test]
fn a_probe_counts_again_once_a_quorum_has_failed() {
    for (quorum, others_needed) in [(1, 1), (2, 1), (4, 3)] {
        let mut replica = Replica::held(quorum);
        assert!(replica.fail_a_probe(1, outage(2, 0)).counts);
        for round in 2..2 + others_needed {
            assert!(!replica.hear(View::Open(outage(round, 0))).counts);
            // Another's failure comes first, and this one's is not taken for it.
            replica.machine.trip(|| Time(0));
            assert!(!replica.hear(View::Open(outage(round + 1, 0))).counts);
        }
        assert!(replica.request(true).unwrap().counts);
    }
}

#[test]
fn a_starved_replica_probes_by_itself_unless_another_has() {
    let starve = |another_probes_after: Option<u64>| {
        let mut replica = Replica::held(2);
        replica.claim(leased(1, 750, false));
        for passed in 1..=12_000 {
            replica.pass(1);
            assert_eq!(replica.tick(), None);
            if another_probes_after == Some(passed) {
                replica.hear(View::Open(Outage { probe: 1, ..outage(1, 0) }));
            }
            assert!(passed == 12_000 || replica.machine.admit(None, || Time(0)).is_err());
        }
        replica.pass(15_000);
        replica.call().is_ok()
    };
    assert_eq!([None, Some(11_999), Some(12_000)].map(starve), [true, false, false]);
}

#[test]
fn an_idle_follower_reads_again_and_its_hold_ends_by_itself() {
    let mut replica = Replica::linked(2);
    replica.hear(View::Open(outage(1, 1000)));
    replica.pass(30_999);
    assert_eq!((replica.tick(), replica.request(false)), (None, None));
    replica.pass(1);
    assert_eq!(replica.tick().unwrap().action, Action::Look);
    replica.pass(29_999);
    assert!(replica.call().is_err());
    replica.pass(1);
    assert!(replica.call().is_ok());
}

#[test]
fn an_answer_that_news_has_overtaken_is_dropped() {
    let mut replica = Replica::held(2);
    let look = replica.request(true).unwrap();
    replica.machine.close(crate::Reason::Manual);
    replica.answer(look, View::Open(outage(2, 1000)));
    assert_eq!(replica.pass(0), State::Closed);

    // Should the closing not get through, the same round opens it again.
    assert_eq!(replica.hear(View::Open(outage(1, 1000))).action, Action::Closed);
    assert_eq!(replica.pass(0), State::Open);
}

#[test]
fn what_a_replica_found_out_alone_speaks_only_for_itself() {
    let mut replica = Replica::held(2);
    replica.tie.unlink(&mut replica.machine);
    assert_eq!(replica.request(true).unwrap().round, Some(1), "nothing has happened yet");
    let probe = replica.call().unwrap();
    replica.end(probe, Outcome::Success);
    let request = replica.request(true).unwrap();
    assert_eq!((request.action, request.round), (Action::Closed, None));
}

#[test]
fn a_vote_is_cast_again_on_reconnecting_until_it_lapses() {
    let mut replica = Replica::linked(2);
    replica.machine.trip(|| Time(0));
    replica.hear(View::Silent);
    for (pause, action) in
        [(4000, opened(6000, RESET)), (16_249, opened(0, RESET)), (1, Action::Look)]
    {
        replica.tie.unlink(&mut replica.machine);
        replica.pass(pause);
        let request = replica.hear(View::Silent);
        assert_eq!((request.action, request.counts), (action, false));
    }
}

#[test]
fn a_tie_is_kept_while_either_the_circuit_or_the_fleet_is_open() {
    let mut replica = Replica::linked(2);
    let spent = |tie: &Tie| [State::Closed, State::Open].map(|state| tie.is_spent(state));
    assert_eq!(spent(&replica.tie), [true, false]);
    replica.hear(View::Open(outage(1, 3000)));
    assert_eq!(spent(&replica.tie), [false, false]);
}
