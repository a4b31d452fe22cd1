//! How work ends without a value.

use std::any::Any;
use std::collections::HashSet;
use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

/// The error that tasks return. `?` makes one from any standard error, an [`Error`] or a string.
pub type BoxError = Box<dyn StdError + Send + Sync>;

/// What an [`Error`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The work returned an error.
    Failed,
    /// The work panicked.
    Panicked,
    /// The work was cancelled. This kind alone is no failure: a task that returns it ends quietly.
    Cancelled,
    /// A [`timeout`](crate::timeout) ran out.
    TimedOut,
    /// The scope takes no work: it has ended, is closed, or is shutting down.
    Closed,
    /// The scope has as much work as it allows.
    Full,
    /// A [`Builder`](crate::Builder) cannot make the scope that it was asked for.
    Invalid,
}

/// Why a task, scope or call has no value. Clones are cheap.
///
/// An `Error` that a task returns keeps its kind, so `?` carries it through any number of scopes.
///
/// ```
/// use ironscope::ErrorKind;
/// use std::num::ParseIntError;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let error = ironscope::scope(async |_| Ok("x".parse::<u32>()?)).await.unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Failed);
/// assert!(error.downcast_ref::<ParseIntError>().is_some());
/// # }
/// ```
#[derive(Clone)]
pub struct Error(Arc<Inner>);

struct Inner {
    kind: ErrorKind,
    /// Its address identifies the failure, along whichever paths it has come.
    reason: Arc<dyn StdError + Send + Sync>,
    suppressed: Vec<Error>,
}

impl Error {
    /// What happened.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the kind is [`ErrorKind::Cancelled`].
    pub fn is_cancelled(&self) -> bool {
        self.kind() == ErrorKind::Cancelled
    }

    /// The error that the work returned, or the cause that it was cancelled with, if that is an `E`.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        self.0.reason.downcast_ref()
    }

    /// The failures that followed this one in the same scope, oldest first. `{:#}` prints them too.
    pub fn suppressed(&self) -> &[Error] {
        &self.0.suppressed
    }

    pub(super) fn new(kind: ErrorKind, reason: impl Into<BoxError>) -> Self {
        Self::from_parts(kind, reason.into().into(), Vec::new())
    }

    pub(super) fn cancelled(cause: impl Into<BoxError>) -> Self {
        Self::new(ErrorKind::Cancelled, cause)
    }

    pub(super) fn returned(error: BoxError) -> Self {
        error.downcast().map_or_else(|other| Self::new(ErrorKind::Failed, other), |own| *own)
    }

    pub(super) fn panicked(payload: Box<dyn Any + Send>) -> Self {
        let message = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Self::new(ErrorKind::Panicked, message.unwrap_or("the payload is not a string"))
    }

    /// The same reason as another kind: a failure as the cause of a cancellation, say.
    pub(super) fn as_kind(&self, kind: ErrorKind) -> Self {
        Self::from_parts(kind, Arc::clone(&self.0.reason), Vec::new())
    }

    pub(super) fn has_reason_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.reason, &other.0.reason)
    }

    /// The first failure, with each of the others attached once.
    pub(super) fn merge(failures: &[Error]) -> Option<Self> {
        if let [only] = failures {
            return Some(only.clone());
        }
        let mut seen = HashSet::new();
        let mut distinct = failures
            .iter()
            .flat_map(|failure| std::iter::once(failure).chain(failure.suppressed()))
            .filter(|failure| seen.insert(Arc::as_ptr(&failure.0.reason).addr()));
        let first = distinct.next()?;
        let later = distinct.map(|failure| failure.as_kind(failure.kind())).collect();
        Some(Self::from_parts(first.kind(), Arc::clone(&first.0.reason), later))
    }

    fn from_parts(kind: ErrorKind, reason: Arc<dyn StdError + Send + Sync>, suppressed: Vec<Error>) -> Self {
        Self(Arc::new(Inner { kind, reason, suppressed }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.kind() {
            ErrorKind::Cancelled => "cancelled: ",
            ErrorKind::Panicked => "panicked: ",
            _ => "",
        };
        write!(f, "{prefix}{}", self.0.reason)?;
        if f.alternate() {
            for source in std::iter::successors(self.source(), |&source| source.source()) {
                write!(f, ": {source}")?;
            }
            for later in self.suppressed() {
                write!(f, "\n  also: {later:#}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Inner { kind, reason, suppressed } = &*self.0;
        f.debug_struct("Error").field("kind", kind).field("reason", reason).field("suppressed", suppressed).finish()
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.reason.source()
    }
}
