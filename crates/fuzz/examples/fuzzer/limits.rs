//! The limits that libFuzzer cannot keep: it sees allocations only through a sanitizer, and time only on the wall.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{process, ptr, thread};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, raise};
use nix::sys::time::TimeValLike;

/// The most that a parser may take on a length's word alone is a repository's longest object.
const LARGEST_ALLOCATION: usize = store::LONGEST_OBJECT as usize;
const SECONDS_FOR_AN_INPUT: i64 = 5;

static INPUTS: AtomicU64 = AtomicU64::new(0);

#[global_allocator]
static ALLOCATOR: Capped = Capped;

struct Capped;

// SAFETY: every call is passed on as it is, or fails in the way that the trait allows.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_ALLOCATION { ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

pub fn count_input() {
    INPUTS.fetch_add(1, Relaxed);
}

/// Ends the run after so many seconds of CPU time, and aborts it if one input takes too many.
pub fn watch(seconds: Option<i64>) {
    thread::spawn(move || {
        let (mut input, mut since) = (0, 0);
        loop {
            thread::sleep(Duration::from_millis(500));
            let usage = getrusage(UsageWho::RUSAGE_SELF).expect("the CPU time is unknown");
            let (used, current) = ((usage.user_time() + usage.system_time()).num_seconds(), INPUTS.load(Relaxed));
            if current != input {
                (input, since) = (current, used);
            } else if used - since > SECONDS_FOR_AN_INPUT {
                eprintln!("one input has taken over {SECONDS_FOR_AN_INPUT} s of CPU time");
                process::abort();
            }
            if seconds.is_some_and(|seconds| used >= seconds) {
                // At this libFuzzer prints its counts, and exits with 0.
                raise(Signal::SIGUSR1).expect("libFuzzer cannot be stopped");
            }
        }
    });
}
