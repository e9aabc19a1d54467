//! The research methods as assistants, and research from start to end in one call.

use troika_config::Role;
use troika_core::{Event, Source, UserMessage};
use troika_research::{Inquiry, Method};
use troika_runtime::queue::Order;
use troika_store::RunRow;

use super::Session;
use crate::error::{Result, conflict, not_found};

const ASSISTANTS: [(&str, Method, &str); 2] = [
    ("research_plan", Method::Plan, "Agrees a plan, carries it out, and writes a report with checked citations."),
    ("research_tree", Method::Tree, "Searches, learns and searches again, and writes a report with checked citations."),
];

/// What a research run came to.
#[derive(Default)]
pub(crate) struct Researched {
    pub report: String,
    pub sources: Vec<Source>,
    pub visited: Vec<String>,
}

impl Session {
    /// `lead_agent`, the other roles, and then the research methods in the guise of roles.
    pub fn assistants(&self) -> Vec<Role> {
        let others = self.roles().into_iter().filter(|role| role.name != Role::DEFAULT_NAME);
        let methods = ASSISTANTS.iter().filter(|(name, ..)| self.research_method(name).is_some());
        let methods = methods.map(|(name, _, about)| Role {
            name: (*name).into(),
            description: (*about).into(),
            ..Role::default()
        });
        self.role(Role::DEFAULT_NAME).into_iter().chain(others).chain(methods).collect()
    }

    pub fn assistant(&self, name: &str) -> Result<Role> {
        match self.research_method(name) {
            Some(_) => {
                self.assistants().into_iter().find(|role| role.name == name).ok_or_else(|| not_found("agent", name))
            }
            None => self.role(name),
        }
    }

    /// The method that the assistant `name` stands for. A role of that name wins.
    pub fn research_method(&self, name: &str) -> Option<Method> {
        let found = ASSISTANTS.iter().find(|(known, ..)| *known == name);
        found.filter(|_| !self.app.harness.settings().has_role(name)).map(|(_, method, _)| *method)
    }

    /// Starts research on a new thread, with nobody to ask.
    pub async fn start_research(&self, question: String, inquiry: &Inquiry) -> Result<RunRow> {
        let mut order = Order::default();
        (order.thread, order.owner) = (uuid::Uuid::new_v4().to_string(), self.user.clone());
        order.message = Some(UserMessage::new(question));
        (order.options.workflow, order.options.yes) = (Some(inquiry.call()), true);
        Ok(self.app.queue.submit(order).await?.0)
    }

    /// Waits for the run. Its failure is the inner error.
    pub async fn researched(&self, run: &RunRow) -> Result<Result<Researched, String>> {
        let run = self.app.queue.follow(run).end().await?;
        if let Some(error) = run.error {
            return Ok(Err(error));
        }
        if run.status != troika_store::Status::Done {
            return Err(conflict(format!("the run is {}; it is in thread {}", run.status.as_str(), run.thread)));
        }
        let mut found = Researched::default();
        let note = |record: troika_core::Record| match record.event {
            Event::Cited { sources, visited } => (found.sources, found.visited) = (sources, visited),
            Event::Reply(reply) => found.report = reply.text,
            _ => {}
        };
        self.store().scan(&run.thread, u64::MAX, note).await?;
        Ok(Ok(found))
    }
}
