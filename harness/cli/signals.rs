//! Signals end the process at once, unless a command has asked to [`catch`] the first and stop in good order.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::failure::INTERRUPTED;
use crate::terminal;

/// Nobody is there to send a second signal after SIGTERM, so stopping in good order has a limit.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stop {
    /// Ctrl-C.
    Interrupt,
    /// SIGTERM or SIGHUP.
    Terminate,
}

static CAUGHT: LazyLock<watch::Sender<Option<Stop>>> = LazyLock::new(|| watch::Sender::new(None));

/// While one of these lives, the first signal comes here.
#[derive(Clone)]
pub struct Catch(watch::Receiver<Option<Stop>>);

pub fn catch() -> Catch {
    CAUGHT.send_modify(|caught| *caught = caught.filter(|stop| *stop == Stop::Terminate));
    Catch(CAUGHT.subscribe())
}

/// Whether the process has been told to leave.
pub fn is_terminating() -> bool {
    *CAUGHT.borrow() == Some(Stop::Terminate)
}

impl Catch {
    pub async fn stopped(&mut self) -> Stop {
        self.0.wait_for(Option::is_some).await.ok().and_then(|stop| *stop).unwrap_or(Stop::Terminate)
    }
}

pub fn listen() -> std::io::Result<()> {
    // With a handler in place, passing a file-size limit is a write error, not sudden death.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let hangup = (!is_under_nohup()).then_some((SignalKind::hangup(), Stop::Terminate));
    let always = [(SignalKind::interrupt(), Stop::Interrupt), (SignalKind::terminate(), Stop::Terminate)];
    for (kind, stop) in always.into_iter().chain(hangup) {
        let mut signals = signal(kind)?;
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                let is_repeat = CAUGHT.borrow().is_some();
                if CAUGHT.receiver_count() == 0 || (is_repeat && stop == Stop::Interrupt) {
                    terminal::exit(INTERRUPTED);
                }
                CAUGHT.send_replace(Some(stop));
                if stop == Stop::Terminate {
                    tokio::time::sleep(GRACE).await;
                    terminal::exit(INTERRUPTED);
                }
            }
        });
    }
    Ok(())
}

/// A handler for SIGHUP would undo `nohup`. It is signal 1, so the lowest bit of the mask.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & 1 == 1)
}
