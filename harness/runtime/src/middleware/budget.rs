//! Budgets of steps, tokens, cost and time. Near a limit the model is warned; at it, the model must answer.

use std::time::Duration;

use jiff::Timestamp;
use troika_config::BudgetConfig;
use troika_core::{Event, Hook, ModelRequest, Reply, Result, RunState, async_trait};

use super::wrap_up;

const WARN_AT: f64 = 0.75;
/// Leaves a share for the answer itself.
const STOP_AT: f64 = 0.9;

/// What one agent may use by itself.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub steps: u64,
    /// A subagent's clock. `task` enforces it; here it only earns a warning.
    pub time: Option<Duration>,
}

pub(super) struct Budget {
    /// Shared by the lead and its subagents.
    pub run: BudgetConfig,
    pub agent: Limits,
}

/// How much of one budget is gone, and whether that is all that may go.
struct Gauge {
    name: &'static str,
    used: f64,
    spent: bool,
}

/// The budgets that the lead and its subagents share, with `coming` more tokens counted as spent.
fn shared_gauges(
    budget: &BudgetConfig,
    run: &RunState,
    now: Timestamp,
    coming: u64,
) -> impl Iterator<Item = Gauge> + use<> {
    let gauge = |name, used: f64, most: Option<f64>| {
        most.map(|most| Gauge { name, used: used / most, spent: used >= most * STOP_AT })
    };
    let gauges = [
        gauge("token", run.usage.total().saturating_add(coming) as f64, budget.max_tokens.map(|most| most as f64)),
        gauge("cost", run.usage.cost.unwrap_or_default(), budget.max_cost),
        gauge("time", run.elapsed(now).as_secs_f64(), budget.max_seconds.map(|most| most as f64)),
    ];
    gauges.into_iter().flatten()
}

/// Whether the run has no room left but for its answer.
pub(crate) fn is_spent(budget: &BudgetConfig, run: &RunState, now: Timestamp) -> bool {
    shared_gauges(budget, run, now, 0).any(|gauge| gauge.spent)
}

impl Budget {
    fn gauges(&self, request: &ModelRequest) -> Vec<Gauge> {
        let (now, Limits { steps: most_steps, time }) = (Timestamp::now(), self.agent);
        let (steps, worked) = request.cx.read(|talk| (talk.steps, talk.elapsed(now)));
        let step = Gauge { name: "step", used: steps as f64 / most_steps as f64, spent: steps + 1 >= most_steps };
        let clock = time.map(|most| Gauge { name: "time", used: worked.div_duration_f64(most), spent: false });
        // Every call sends the whole view again, so the coming one is counted as spent.
        let coming = self.run.max_tokens.map_or(0, |_| request.prompt.estimated_tokens());
        let shared = request.cx.journal.read(|state| shared_gauges(&self.run, &state.run, now, coming));
        [step].into_iter().chain(shared).chain(clock).collect()
    }
}

#[async_trait]
impl Hook<ModelRequest> for Budget {
    async fn before(&self, request: &mut ModelRequest) -> Result<Option<Reply>> {
        let gauges = self.gauges(request);
        if let Some(Gauge { name, .. }) = gauges.iter().find(|gauge| gauge.spent) {
            return wrap_up::cap(request, name, &format!("the {name} budget is used up")).await.map(|()| None);
        }
        for Gauge { name, .. } in gauges.iter().filter(|gauge| gauge.used >= WARN_AT) {
            let key = format!("{name} budget");
            if request.cx.read(|talk| !talk.reminded.contains(&key)) {
                let text = format!("Most of the {key} is used. Wrap up: do only what is essential, then answer.");
                request.record(Event::Reminded { key, text }).await?;
            }
        }
        Ok(None)
    }
}
