//! The functions that this library replaces in the programs that it is preloaded into.
//!
//! `ioctl` is the driver. The others turn the spinning of HIP and RCCL into sleeping: the GPUs need
//! the cores here, and a host that spins could not be told from one that works.

use crate::{
    driver::{Driver, Errno, Request},
    firmware::signal::{self, Condition},
    machine::{
        KFD,
        control::{Control, MOUNT},
    },
};
use anyhow::Result;
use libc::{c_int, c_long, c_ulong, c_void};
use std::{
    fs::{self, File},
    io,
    mem::MaybeUninit,
    os::unix::fs::MetadataExt,
    path::Path,
    process, ptr,
    sync::{
        Mutex,
        atomic::{AtomicI64, AtomicPtr, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

const YIELD: Duration = Duration::from_millis(1);
const SOCKET_WAIT_MS: c_int = 2;
/// A change that the host makes to a signal wakes nobody, so sleepers look this often.
const SIGNAL_WAIT: Duration = Duration::from_millis(10);

/// The driver with the id of its process. A child of `fork` needs its own, as with the real kernel.
static DRIVER: AtomicPtr<(u32, Driver)> = AtomicPtr::new(ptr::null_mut());

/// None until the process has used a GPU. Until then nothing changes for it.
fn running_driver() -> Option<&'static Driver> {
    // SAFETY: the pointer is null or to a box that is never freed.
    let (owner, driver) = unsafe { DRIVER.load(SeqCst).as_ref() }?;
    (*owner == process::id()).then_some(driver)
}

fn start_driver() -> Result<&'static Driver> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = STARTING.lock().unwrap();
    if let Some(driver) = running_driver() {
        return Ok(driver);
    }
    let device = File::options().read(true).write(true).open(KFD)?;
    let driver = Driver::new(Control::open(Path::new(MOUNT))?, device)?;
    let entry = Box::leak(Box::new((process::id(), driver)));
    DRIVER.store(entry, SeqCst);
    Ok(&entry.1)
}

/// Only the regular file that the launcher makes is simulated, never a real device.
fn is_simulated(fd: c_int) -> bool {
    let mut status = MaybeUninit::uninit();
    // SAFETY: the call fills `status` if it returns 0.
    let status = match unsafe { libc::fstat(fd, status.as_mut_ptr()) } {
        0 => unsafe { status.assume_init() },
        _ => return false,
    };
    fs::metadata(KFD)
        .is_ok_and(|kfd| kfd.is_file() && (kfd.dev(), kfd.ino()) == (status.st_dev, status.st_ino))
}

fn fail_with(Errno(number): Errno) -> c_int {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() = number };
    -1
}

/// C declares this with `...`, which on x86-64 passes a pointer just as a named parameter does.
#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, code: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: in both places, the program vouches for the argument as it would to the kernel.
    let request = unsafe { Request::new(code as u32, argument) };
    if !Driver::may_answer(&request) || !is_simulated(fd) {
        return unsafe { libc::syscall(libc::SYS_ioctl, fd, code, argument) } as c_int;
    }
    match running_driver().map_or_else(start_driver, Ok) {
        Ok(driver) => driver.ioctl(request).map_or_else(fail_with, |()| 0),
        Err(error) => {
            eprintln!("gpusim: cannot start the driver: {error:#}");
            fail_with(Errno(libc::ENODEV))
        }
    }
}

/// RCCL's proxy thread and its queues spin on this.
#[unsafe(no_mangle)]
extern "C" fn sched_yield() -> c_int {
    if running_driver().is_none() {
        // SAFETY: the call has no arguments.
        return unsafe { libc::syscall(libc::SYS_sched_yield) } as c_int;
    }
    thread::sleep(YIELD);
    0
}

/// RCCL waits for its peers by repeating a socket call that does not block.
fn with_short_wait(fd: c_int, call: impl Fn() -> c_long) -> c_long {
    let result = call();
    let would_block = result < 0 && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock;
    if !would_block || running_driver().is_none() {
        return result;
    }
    let mut socket = libc::pollfd {
        fd,
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: the array has one entry.
    match unsafe { libc::poll(&mut socket, 1, SOCKET_WAIT_MS) } {
        1 => call(),
        _ => fail_with(Errno(libc::EAGAIN)).into(),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn recv(fd: c_int, buffer: *mut c_void, size: usize, flags: c_int) -> isize {
    // SAFETY: the program vouches for the arguments.
    let call =
        || unsafe { libc::recvfrom(fd, buffer, size, flags, ptr::null_mut(), ptr::null_mut()) };
    with_short_wait(fd, || call() as c_long) as isize
}

#[unsafe(no_mangle)]
unsafe extern "C" fn accept(fd: c_int, address: *mut libc::sockaddr, size: *mut u32) -> c_int {
    // SAFETY: the program vouches for the arguments.
    with_short_wait(fd, || unsafe { libc::accept4(fd, address, size, 0) }.into()) as c_int
}

/// HIP spins in this function of the runtime until a stream is done, and no variable stops that.
/// The timeout is in ticks of the system clock, which the driver says are nanoseconds.
#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_signal_wait_scacquire(
    signal: u64,
    condition: u32,
    operand: i64,
    timeout: u64,
    _how: u32,
) -> i64 {
    // SAFETY: a signal's handle is the address of its `amd_signal_t`.
    let value = unsafe { AtomicI64::from_ptr((signal + signal::VALUE) as *mut i64) };
    if let (Some(driver), Some(condition)) = (running_driver(), Condition::from_number(condition)) {
        let is_ready = || condition.holds(value.load(SeqCst), operand);
        let (start, timeout) = (Instant::now(), Duration::from_nanos(timeout));
        if !is_ready() {
            driver.ring_doorbell();
        }
        while !is_ready()
            && let Some(left) = timeout.checked_sub(start.elapsed())
        {
            driver
                .events
                .wait_for_signal(left.min(SIGNAL_WAIT), is_ready);
        }
    }
    value.load(SeqCst)
}
