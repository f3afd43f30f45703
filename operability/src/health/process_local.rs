//! The bound that keeps dependencies out of liveness and lifecycle checks.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::sync::{self, atomic};
use std::{cmp, ffi, marker, net, num, ops, path, thread, time};

/// A type that lives wholly in this process's memory, and so may be given to a liveness or
/// lifecycle check.
///
/// A restart can't mend a database, so a liveness check that reaches one restarts the whole fleet
/// for nothing. This trait makes that a compile error. It is implemented for the in-memory types
/// of std and tokio, and you [derive](macro@crate::ProcessLocal) it for your own. Function
/// pointers and channel senders (but for `watch`) don't have it, since either can front a database.
///
/// Only parameters are checked. Statics, I/O in the check's body, `#[process_local(trust)]` and a
/// manual `impl ProcessLocal for T {}` all get past it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` may reach outside this process, so a liveness or lifecycle check can't use it",
    label = "not `ProcessLocal`",
    note = "an outage of another system would restart or withdraw every instance at once; check it with `kind = \"dependency\"`",
    note = "if it is only memory, add `#[derive(ProcessLocal)]` to it; another crate's type goes in a field marked `#[process_local(trust)]`",
    note = "if only a part of it is memory, give that part to `ops.provide` and take it instead"
)]
pub trait ProcessLocal {
    /// Where the derive asserts the bound of each field.
    #[doc(hidden)]
    fn __fields() {}
}

// `do_not_recommend` keeps rustc's long list of other implementors out of the error.
macro_rules! implement {
    ($([$($generics:tt)*] $ty:ty),* $(,)?) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> ProcessLocal for $ty {}
    )*};
    ($($ty:ty),* $(,)?) => { implement!($([] $ty),*); };
}

#[rustfmt::skip]
implement!(
    (), bool, char, str, String, f32, f64,
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize,
    num::NonZeroU8, num::NonZeroU16, num::NonZeroU32, num::NonZeroU64, num::NonZeroU128, num::NonZeroUsize,
    num::NonZeroI8, num::NonZeroI16, num::NonZeroI32, num::NonZeroI64, num::NonZeroI128, num::NonZeroIsize,
    atomic::AtomicBool, atomic::AtomicI8, atomic::AtomicI16, atomic::AtomicI32, atomic::AtomicI64, atomic::AtomicIsize,
    atomic::AtomicU8, atomic::AtomicU16, atomic::AtomicU32, atomic::AtomicU64, atomic::AtomicUsize,
    time::Duration, time::Instant, time::SystemTime,
    path::Path, path::PathBuf, ffi::OsStr, ffi::OsString,
    net::IpAddr, net::Ipv4Addr, net::Ipv6Addr, net::SocketAddr, net::SocketAddrV4, net::SocketAddrV6,
    sync::Barrier, sync::Condvar, sync::Once, thread::Thread, thread::ThreadId,
    tokio::sync::Barrier, tokio::sync::Notify, tokio::sync::Semaphore, tokio::task::AbortHandle, tokio::time::Instant,
    super::Outcome, super::Status,
);

#[rustfmt::skip]
implement!(
    [T: ProcessLocal + ?Sized] &T,
    [T: ProcessLocal + ?Sized] Box<T>,
    [T: ProcessLocal + ?Sized] sync::Arc<T>,
    [T: ProcessLocal + ?Sized] sync::Weak<T>,
    [T: ProcessLocal + ?Sized] sync::Mutex<T>,
    [T: ProcessLocal + ?Sized] sync::RwLock<T>,
    [T: ProcessLocal + ?Sized] tokio::sync::Mutex<T>,
    [T: ProcessLocal + ?Sized] tokio::sync::RwLock<T>,
    [T: ProcessLocal + ?Sized + ToOwned] Cow<'_, T>,
    [T: ?Sized] marker::PhantomData<T>,
    [T: ProcessLocal] sync::OnceLock<T>,
    [T: ProcessLocal] tokio::sync::OnceCell<T>,
    [T: ProcessLocal] tokio::sync::watch::Receiver<T>,
    [T: ProcessLocal] tokio::sync::watch::Sender<T>,
    [T: ProcessLocal] tokio::task::JoinHandle<T>,
    [T: ProcessLocal] tokio::task::JoinSet<T>,
    [T: ProcessLocal] thread::JoinHandle<T>,
    [T: ProcessLocal] cmp::Reverse<T>,
    [T: ProcessLocal] num::Saturating<T>,
    [T: ProcessLocal] num::Wrapping<T>,
    [T: ProcessLocal] ops::Range<T>,
    [T: ProcessLocal] ops::RangeInclusive<T>,
    [T: ProcessLocal] Option<T>,
    [T: ProcessLocal, E: ProcessLocal] Result<T, E>,
    [T: ProcessLocal] [T],
    [T: ProcessLocal, const N: usize] [T; N],
    [T: ProcessLocal] Vec<T>,
    [T: ProcessLocal] VecDeque<T>,
    [T: ProcessLocal] LinkedList<T>,
    [T: ProcessLocal] BinaryHeap<T>,
    [T: ProcessLocal] BTreeSet<T>,
    [T: ProcessLocal, S] HashSet<T, S>,
    [K: ProcessLocal, V: ProcessLocal] BTreeMap<K, V>,
    [K: ProcessLocal, V: ProcessLocal, S] HashMap<K, V, S>,
    [A: ProcessLocal] (A,),
    [A: ProcessLocal, B: ProcessLocal] (A, B),
    [A: ProcessLocal, B: ProcessLocal, C: ProcessLocal] (A, B, C),
    [A: ProcessLocal, B: ProcessLocal, C: ProcessLocal, D: ProcessLocal] (A, B, C, D),
);
