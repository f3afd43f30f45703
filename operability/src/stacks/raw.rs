//! All of the library's `unsafe` code.

use std::mem::ManuallyDrop;
use std::task::{Context, RawWaker, RawWakerVTable, Waker};

/// Stands in for a task's waker during one poll.
struct Lent<'a> {
    real: &'a Waker,
    on_clone: &'a (dyn Fn(usize) + Sync),
}

/// Calls `poll` with a waker that calls `on_clone` whenever it is cloned, with the address at which
/// the poll's part of the stack ends. A clone is the real waker, so no wake-up can be lost, and
/// nothing of ours outlives the poll.
#[inline(never)]
pub(super) fn lend_waker(
    real: &Waker,
    on_clone: &(dyn Fn(usize) + Sync),
    poll: &mut dyn FnMut(&mut Context<'_>),
) {
    const LENT: RawWakerVTable = RawWakerVTable::new(clone, wake, wake, |_| {});

    unsafe fn clone(data: *const ()) -> RawWaker {
        // SAFETY: `data` is the `Lent` below, which outlives the only waker that points to it.
        let lent = unsafe { &*data.cast::<Lent<'_>>() };
        (lent.on_clone)(data.addr());
        let real = ManuallyDrop::new(lent.real.clone());
        RawWaker::new(real.data(), real.vtable())
    }

    unsafe fn wake(data: *const ()) {
        // SAFETY: as in `clone`.
        unsafe { &*data.cast::<Lent<'_>>() }.real.wake_by_ref();
    }

    let lent = Lent { real, on_clone };
    // SAFETY: `poll` gets only a reference to this waker, and clones don't point to `lent`. `Lent`
    // is `Sync`, so any thread may use that reference.
    let waker = unsafe { Waker::new((&raw const lent).cast(), &LENT) };
    poll(&mut Context::from_waker(&waker));
}

/// This thread's return addresses, innermost first: at most `limit`, and none from beyond the stack
/// address `end`. Unlike `std::backtrace`, this takes no lock that a panicking thread may hold.
#[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) fn own_stack(end: usize, limit: usize) -> Vec<usize> {
    use std::ffi::{c_int, c_void};

    type Visit = extern "C" fn(*mut c_void, *mut c_void) -> c_int;
    // The unwinder that `std` links.
    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: Visit, walk: *mut c_void) -> c_int;
        fn _Unwind_GetIP(frame: *mut c_void) -> usize;
        fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
    }

    struct Walk {
        found: Vec<usize>,
        end: usize,
        limit: usize,
    }

    extern "C" fn visit(frame: *mut c_void, walk: *mut c_void) -> c_int {
        const GO_ON: c_int = 0;
        const STOP: c_int = 4;
        // SAFETY: the unwinder passes a live frame, and the pointer that it was given below.
        let (walk, address, height) = unsafe {
            let walk = &mut *walk.cast::<Walk>();
            (walk, _Unwind_GetIP(frame), _Unwind_GetCFA(frame))
        };
        if height > walk.end || walk.found.len() == walk.limit {
            return STOP;
        }
        walk.found.push(address);
        GO_ON
    }

    // With its room reserved, nothing allocates while the unwinder runs.
    let found = Vec::with_capacity(limit);
    let mut walk = Walk { found, end, limit };
    // SAFETY: `visit` gets the type that it expects, and only during this call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut walk).cast()) };
    walk.found
}

#[cfg(not(all(unix, any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub(super) fn own_stack(_end: usize, _limit: usize) -> Vec<usize> {
    Vec::new()
}

/// Has a running thread copy its own registers and stack.
///
/// A signal that is simply sent can arrive during a system call, which may then fail with `EINTR`.
/// This one comes from a timer on the thread's own processor time. The kernel fires such a timer
/// only as the thread returns to user code, when no call is under way.
#[cfg(all(
    feature = "stacks",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
pub(super) mod running {
    use std::ffi::{c_int, c_void};
    use std::fs::File;
    use std::ops::Range;
    use std::os::fd::AsRawFd;
    use std::sync::Mutex;
    use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, Ordering::SeqCst};
    use std::time::{Duration, Instant};
    use std::{mem, ptr, thread};

    use crate::support::sync::lock;

    /// Ignored by default, so one that comes late or astray does nothing.
    pub(crate) const SIGNAL: c_int = libc::SIGURG;

    /// The thread that the request is for. Whoever changes this to 0 may use the request.
    static WANTED: AtomicI32 = AtomicI32::new(0);
    static REQUEST: AtomicPtr<Request<'static>> = AtomicPtr::new(ptr::null_mut());
    static ANSWERED: AtomicBool = AtomicBool::new(false);
    static TURN: Mutex<()> = Mutex::new(());

    /// The registers that unwinding needs.
    #[derive(Debug, Clone, Copy)]
    pub(crate) struct Registers {
        pub(crate) pc: u64,
        pub(crate) sp: u64,
        pub(crate) fp: Option<u64>,
        /// The return address, where a call leaves it in a register.
        pub(crate) link: Option<u64>,
    }

    struct Request<'a> {
        memory: &'a File,
        stacks: &'a [Range<u64>],
        copy: &'a mut [u8],
        answer: Option<(Registers, usize)>,
    }

    /// Fills `copy` from [`RED_ZONE`] below the stack pointer, and says how much was filled.
    /// `memory` is `/proc/self/mem`, and the stack must be one of `stacks`. Gives up if the thread
    /// doesn't run within `patience`, or if the signal has another handler.
    pub(crate) fn interrupt(
        id: u32,
        (memory, stacks): (&File, &[Range<u64>]),
        copy: &mut [u8],
        patience: Duration,
    ) -> Option<(Registers, usize)> {
        let _turn = lock(&TURN);
        let id = c_int::try_from(id)
            .ok()
            .filter(|id| *id != 0 && claim_signal())?;
        let mut request = Request {
            memory,
            stacks,
            copy,
            answer: None,
        };
        let started = Instant::now();
        // Nothing from here to the end may panic, since the handler could outlive `request`.
        ANSWERED.store(false, SeqCst);
        REQUEST.store((&raw mut request).cast(), SeqCst);
        WANTED.store(id, SeqCst);
        if let Some(_timer) = Timer::start(id) {
            while !ANSWERED.load(SeqCst) && started.elapsed() < patience {
                thread::sleep(Duration::from_millis(1));
            }
        }
        let taken = WANTED.swap(0, SeqCst) == 0;
        while taken && !ANSWERED.load(SeqCst) {
            thread::sleep(Duration::from_millis(1));
        }
        request.answer
    }

    /// Whether the signal is ours. It becomes ours only if nobody else handles or ignores it.
    fn claim_signal() -> bool {
        let handler = on_signal as *const () as usize;
        // SAFETY: all zeros is a valid `sigaction`, and each pointer is to one or is null.
        // `on_signal` is safe to run at any instruction of any thread.
        unsafe {
            let [mut ours, mut before]: [libc::sigaction; 2] = mem::zeroed();
            if libc::sigaction(SIGNAL, ptr::null(), &raw mut before) != 0 {
                return false;
            }
            if before.sa_sigaction != libc::SIG_DFL {
                return before.sa_sigaction == handler;
            }
            ours.sa_sigaction = handler;
            ours.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
            // The alternate stack has no room for a second handler.
            libc::sigfillset(&raw mut ours.sa_mask);
            let installed = libc::sigaction(SIGNAL, &raw const ours, &raw mut before) == 0;
            if before.sa_sigaction != libc::SIG_DFL {
                // Somebody was quicker.
                libc::sigaction(SIGNAL, &raw const before, ptr::null_mut());
                return false;
            }
            installed
        }
    }

    /// Takes no lock, allocates nothing, and doesn't unwind. It makes two system calls.
    extern "C" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: the kernel passes both to a handler with `SA_SIGINFO`. A handler that replaced
        // this one may pass the call on with less.
        let given = unsafe { (info.as_ref(), context.cast::<libc::ucontext_t>().as_ref()) };
        let (Some(info), Some(context)) = given else {
            return;
        };
        if info.si_code != libc::SI_TIMER {
            return;
        }
        // A signal for an earlier request may come late, when another thread is wanted.
        if WANTED
            .compare_exchange(own_id(), 0, SeqCst, SeqCst)
            .is_err()
        {
            return;
        }
        // SAFETY: the exchange makes this the request's only user, and `interrupt` keeps it alive
        // until `ANSWERED` is set.
        let Some(request) = (unsafe { REQUEST.load(SeqCst).as_mut() }) else {
            return;
        };
        let registers = registers(&context.uc_mcontext);
        let from = registers.sp.saturating_sub(RED_ZONE);
        let stack = request.stacks.iter().find(|stack| stack.contains(&from));
        let room = stack.and_then(|stack| usize::try_from(stack.end - from).ok());
        // SAFETY: the read stays within `copy`, and a bad address is an error and not a fault. It
        // is a bare system call, so it is no cancellation point. `errno` is this thread's own.
        let copied = unsafe {
            let errno = *libc::__errno_location();
            let copied = libc::syscall(
                libc::SYS_pread64,
                libc::c_long::from(request.memory.as_raw_fd()),
                request.copy.as_mut_ptr(),
                room.unwrap_or(0).min(request.copy.len()),
                from,
            );
            *libc::__errno_location() = errno;
            copied
        };
        request.answer = Some((registers, usize::try_from(copied).unwrap_or(0)));
        ANSWERED.store(true, SeqCst);
    }

    fn own_id() -> c_int {
        // SAFETY: the call has no arguments, and can't fail.
        c_int::try_from(unsafe { libc::syscall(libc::SYS_gettid) }).unwrap_or(-1)
    }

    /// A function may keep this much below the stack pointer.
    pub(crate) const RED_ZONE: u64 = 128;

    #[cfg(target_arch = "x86_64")]
    fn registers(context: &libc::mcontext_t) -> Registers {
        let get = |name: c_int| context.gregs[name.unsigned_abs() as usize].cast_unsigned();
        Registers {
            pc: get(libc::REG_RIP),
            sp: get(libc::REG_RSP),
            fp: Some(get(libc::REG_RBP)),
            link: None,
        }
    }

    #[cfg(target_arch = "aarch64")]
    fn registers(context: &libc::mcontext_t) -> Registers {
        Registers {
            pc: context.pc,
            sp: context.sp,
            fp: Some(context.regs[29]),
            link: Some(context.regs[30]),
        }
    }

    /// Signals one thread once, when it has run for another millisecond.
    struct Timer(libc::timer_t);

    impl Timer {
        fn start(id: c_int) -> Option<Self> {
            // How the kernel numbers the clock of one thread's processor time.
            let clock = (!id << 3) | 6;
            // SAFETY: all zeros is valid for each of these types, and each pointer is to a local or
            // is null. The kernel refuses a thread that isn't this process's.
            unsafe {
                let mut event: libc::sigevent = mem::zeroed();
                event.sigev_notify = libc::SIGEV_THREAD_ID;
                event.sigev_signo = SIGNAL;
                event.sigev_notify_thread_id = id;
                let mut timer: libc::timer_t = mem::zeroed();
                if libc::timer_create(clock, &raw mut event, &raw mut timer) != 0 {
                    return None;
                }
                let timer = Self(timer);
                let mut when: libc::itimerspec = mem::zeroed();
                when.it_value.tv_nsec = 1_000_000;
                let set = libc::timer_settime(timer.0, 0, &raw const when, ptr::null_mut());
                (set == 0).then_some(timer)
            }
        }
    }

    impl Drop for Timer {
        fn drop(&mut self) {
            // SAFETY: `timer_create` made it, and only this deletes it.
            unsafe { libc::timer_delete(self.0) };
        }
    }

    #[test]
    fn a_signal_on_another_thread_does_not_answer_the_request() {
        let (asleep, memory) = (
            own_id().unsigned_abs(),
            File::open("/proc/self/mem").unwrap(),
        );
        // This thread sleeps until the scope ends, but for a moment that is too short for its timer.
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(100));
                let patience = Duration::from_millis(300);
                let asking =
                    thread::spawn(move || interrupt(asleep, (&memory, &[]), &mut [], patience));
                while !asking.is_finished() {
                    let (_timer, started) = (Timer::start(own_id()), Instant::now());
                    while started.elapsed() < Duration::from_millis(20) {}
                }
                assert!(asking.join().unwrap().is_none());
            });
        });
    }
}
