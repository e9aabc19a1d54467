//! Where an agent is working: handed to every middleware and tool.

use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::{Answer, CancellationToken, Conversation, Error, Event, Image, Journal, Mounts, Person, Question};
use crate::{Reply, Result, Sandbox, Scope, ToolCall};

/// The surroundings of one agent in one run. Cloning it is cheap.
#[derive(Clone)]
#[non_exhaustive]
pub struct Context {
    pub thread: String,
    pub scope: Scope,
    pub journal: Arc<Journal>,
    pub cancel: CancellationToken,
    /// The files that tools may reach. Empty until the thread data middleware fills it.
    pub mounts: Arc<Mounts>,
    /// The host folder of the thread's [`Image`]s, which no tool can reach.
    pub image_dir: PathBuf,
    /// Set by the sandbox middleware when the run has a shell.
    pub sandbox: Option<Arc<dyn Sandbox>>,
    pub person: Option<Arc<dyn Person>>,
}

impl Context {
    /// The lead's context, with no files, sandbox or person.
    pub fn new(thread: impl Into<String>, journal: Arc<Journal>) -> Self {
        Self {
            thread: thread.into(),
            scope: Scope::Lead,
            journal,
            cancel: CancellationToken::new(),
            mounts: Arc::default(),
            image_dir: PathBuf::new(),
            sandbox: None,
            person: None,
        }
    }

    /// The same surroundings for a subagent, which can be cancelled by itself.
    pub fn child(&self, scope: Scope) -> Self {
        Self { scope, cancel: self.cancel.child_token(), ..self.clone() }
    }

    /// Looks at this agent's conversation.
    pub fn read<T>(&self, look: impl FnOnce(&Conversation) -> T) -> T {
        self.journal.read(|state| look(state.conversation(&self.scope)))
    }

    /// Commits one event in this agent's scope.
    pub async fn record(&self, event: Event) -> Result<()> {
        self.journal.record(&self.scope, vec![event]).await
    }

    /// Gives the reply's calls their ids, and commits it together with `also`.
    pub async fn record_reply(&self, mut reply: Reply, also: Option<Event>) -> Result<()> {
        let positions = self.read(|talk| talk.calls_made) + 1..;
        reply.calls.iter_mut().zip(positions).for_each(|(call, position)| call.number(position));
        self.journal.record(&self.scope, [Event::Reply(reply)].into_iter().chain(also).collect()).await
    }

    /// Runs `work`, or drops it as soon as this agent is cancelled. `work` must not write to the journal.
    pub async fn cancellable<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.cancel.run_until_cancelled(work).await.ok_or(Error::Cancelled)
    }

    /// The answer to `question`: from the log if it was given before, or else from the person at hand.
    /// With nobody to ask this is [`Error::Waiting`], and the call is made again when the run resumes.
    pub async fn ask(&self, call: &ToolCall, question: Question) -> Result<Answer> {
        let asked = self.read(|talk| {
            let open = talk.open.iter().find(|open| open.call.id == call.id)?;
            (open.question.as_ref() == Some(&question)).then(|| open.answer.clone())
        });
        match asked {
            Some(Some(answer)) => return Ok(answer),
            Some(None) => {}
            None => self.record(Event::Asked { call: call.id.clone(), question: question.clone() }).await?,
        }
        let person = self.person.as_ref().ok_or(Error::Waiting)?;
        let answer = self.cancellable(person.answer(&self.scope, call, &question)).await?.ok_or(Error::Waiting)?;
        self.record(Event::Answered { call: call.id.clone(), answer: answer.clone() }).await?;
        Ok(answer)
    }

    /// Stores an image under its hash, so that it is kept once however often it is seen.
    pub async fn keep_image(&self, bytes: Vec<u8>, media_type: &str) -> Result<Image> {
        let (dir, media_type) = (self.image_dir.clone(), media_type.to_owned());
        let keep = move || {
            let file = hex::encode(&Sha256::digest(&bytes)[..16]);
            let path = dir.join(&file);
            // A copy of another length is one that a crash cut short.
            if !path.metadata().is_ok_and(|kept| kept.len() == bytes.len() as u64) {
                std::fs::create_dir_all(&dir)?;
                std::fs::write(&path, &bytes)?;
            }
            Ok(Image { file, media_type })
        };
        let kept: std::io::Result<Image> = tokio::task::spawn_blocking(keep).await.map_err(Error::failed)?;
        kept.map_err(|error| Error::failed(format!("cannot store the image: {error}")))
    }
}
