//! What the included files need of the system and of their crates. None of it orders anything.

pub fn zeroed_slice_box<T: Default>(length: usize) -> Box<[T]> {
    (0..length).map(|_| T::default()).collect()
}

pub fn zeroed_box<T: Default, const LENGTH: usize>() -> Box<[T; LENGTH]> {
    Box::new(std::array::from_fn(|_| T::default()))
}

pub mod thread {
    use loom::thread::JoinHandle;
    pub use loom::thread::{Thread, park};
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::time::Duration;

    pub fn sleep(_: Duration) {}

    pub fn park_timeout(_: Duration) {}

    /// Its thread may end by unwinding, which is the only way out of an endless loop.
    pub struct Builder;

    impl Builder {
        pub fn new() -> Self {
            Self
        }

        pub fn name(self, _: String) -> Self {
            self
        }

        pub fn stack_size(self, _: usize) -> Self {
            self
        }

        pub fn spawn(self, work: impl FnOnce() + 'static) -> std::io::Result<JoinHandle<()>> {
            Ok(loom::thread::spawn(|| drop(catch_unwind(AssertUnwindSafe(work)))))
        }
    }
}

/// A futex may wake early, so this one never sleeps.
pub mod rustix {
    pub mod thread {
        pub mod futex {
            use loom::sync::atomic::AtomicU32;
            pub use std::time::Duration as Timespec;

            pub enum Flags {
                #[expect(clippy::upper_case_acronyms, reason = "it is rustix's name")]
                PRIVATE,
            }

            pub fn wake(_: &AtomicU32, _: Flags, _: u32) -> Result<(), ()> {
                Ok(())
            }

            pub fn wait(_: &AtomicU32, _: Flags, _: u32, _: Option<&Timespec>) -> Result<(), ()> {
                Ok(())
            }
        }
    }
}

pub mod stackglot_unwind {
    pub struct Registers(pub [u64; 1]);

    impl Registers {
        pub const COUNT: usize = 1;
    }
}

pub mod job {
    #[derive(Default)]
    pub struct Job {
        pub capture: Capture,
    }

    #[derive(Default)]
    pub struct Capture {
        pub thread: stackglot_model::Thread,
        pub message: Option<String>,
    }

    impl Job {
        pub fn bytes(&self) -> usize {
            1
        }
    }

    impl Capture {
        pub fn shrink(&mut self) {}
    }
}

pub mod decide {
    pub type Lease = ();
}

pub mod fault {
    pub struct Fault(pub String);
}

pub mod frames {
    pub const SPARES: usize = 1;
}

pub mod rate {
    pub type Share = ();
}

pub mod rule_set {
    pub type PolicySet = &'static str;
}
