//! Where one request's time, tokens and cost went: a lane for the lead and for each subagent.

use std::time::Duration;

use askama::Template;
use jiff::Timestamp;
use troika_core::{Event, Record, Scope, Usage};

use super::words::{self, Taste};

const MOST_LANES: usize = 200;
const MOST_SPANS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Model,
    Tools,
    Waiting,
}

#[derive(Default)]
pub(super) struct Timeline {
    began: Timestamp,
    latest: Timestamp,
    lanes: Vec<Lane>,
}

struct Lane {
    scope: Scope,
    name: String,
    last_at: Timestamp,
    spans: Vec<(Timestamp, Timestamp, Activity)>,
    /// By [`Activity`].
    totals: [Duration; 3],
    usage: Usage,
}

#[derive(Template)]
#[template(path = "timeline.html")]
pub(super) struct TimelinePart<'a> {
    pub t: Taste,
    pub timeline: &'a Timeline,
}

impl Timeline {
    pub fn apply(&mut self, Record { scope, at, event, .. }: &Record) {
        let lane = |name: &str| Lane {
            scope: scope.clone(),
            name: name.into(),
            last_at: *at,
            spans: Vec::new(),
            totals: Default::default(),
            usage: Usage::default(),
        };
        match event {
            Event::RunStarted { agent, .. } => (self.began, self.lanes) = (*at, vec![lane(agent)]),
            Event::TaskStarted { description, .. }
                if self.lanes.len() < MOST_LANES && self.lanes.iter().all(|lane| lane.scope != *scope) =>
            {
                self.lanes.push(lane(description));
            }
            _ => {}
        }
        let Some(lane) = self.lanes.iter_mut().find(|lane| lane.scope == *scope) else { return };
        let activity = match event {
            Event::Reply(_) | Event::Compacted { .. } => Activity::Model,
            Event::Result(_) | Event::TaskEnded(_) | Event::RunEnded(_) => Activity::Tools,
            Event::RunResumed { .. } | Event::Answered { .. } | Event::TaskStarted { .. } => Activity::Waiting,
            Event::Spent { usage, .. } => return lane.usage += *usage,
            _ => return,
        };
        if let Event::Reply(reply) = event {
            lane.usage += reply.usage;
        }
        lane.add(*at, activity);
        self.latest = *at;
    }

    fn length(&self) -> Duration {
        between(self.began, self.latest)
    }

    fn usage(&self) -> Usage {
        let mut total = Usage::default();
        self.lanes.iter().for_each(|lane| total += lane.usage);
        total
    }

    /// Each span's start and width, in hundredths of the whole, and its class.
    fn bars(&self, lane: &Lane) -> Vec<(String, String, &'static str)> {
        let share = |from, to| between(from, to).as_secs_f64() / self.length().as_secs_f64().max(0.001) * 100.0;
        let bar = |(from, to, activity): &(_, _, Activity)| {
            let class = ["model", "tools", "waiting"][*activity as usize];
            (format!("{:.2}", share(self.began, *from)), format!("{:.2}", share(*from, *to).max(0.3)), class)
        };
        lane.spans.iter().map(bar).collect()
    }
}

impl Lane {
    fn add(&mut self, at: Timestamp, activity: Activity) {
        let from = std::mem::replace(&mut self.last_at, at);
        self.totals[activity as usize] += between(from, at);
        self.spans.extend((from < at).then_some((from, at, activity)));
        // Neighbours that would be too thin to see become one, in the colour of the longer.
        if self.spans.len() > MOST_SPANS {
            let joined = |pair: &[(Timestamp, Timestamp, Activity)]| {
                let longer = pair.iter().max_by_key(|span| between(span.0, span.1))?;
                Some((pair.first()?.0, pair.last()?.1, longer.2))
            };
            self.spans = self.spans.chunks(2).filter_map(joined).collect();
        }
    }

    fn total(&self, activity: usize) -> String {
        words::span(self.totals[activity])
    }
}

fn between(from: Timestamp, to: Timestamp) -> Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}
