//! Events: the interrupts by which a GPU wakes the host's threads.

use super::request::{Errno, INVALID};
use std::{
    collections::HashMap,
    sync::{Condvar, Mutex},
    time::Duration,
};

/// The slots of the runtime's event page.
const LIMIT: u32 = 4096;

struct Event {
    is_set: bool,
    auto_reset: bool,
    /// Counts from 1, and grows whenever the event is set.
    age: u64,
}

/// One of the events that a thread waits for.
pub struct Awaited {
    pub id: u32,
    /// The age that the thread saw last, so that it misses nothing since. 0 if it keeps no count.
    pub last_age: u64,
}

#[derive(Default)]
pub struct Events {
    events: Mutex<HashMap<u32, Event>>,
    event_changed: Condvar,
    signal_changed: Condvar,
}

impl Events {
    pub fn create(&self, auto_reset: bool) -> Result<u32, Errno> {
        let mut events = self.events.lock().unwrap();
        let id = (1..LIMIT).find(|id| !events.contains_key(id));
        let id = id.ok_or(Errno(libc::ENOSPC))?;
        events.insert(
            id,
            Event {
                is_set: false,
                auto_reset,
                age: 1,
            },
        );
        Ok(id)
    }

    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        self.events.lock().unwrap().remove(&id).ok_or(INVALID)?;
        self.event_changed.notify_all();
        Ok(())
    }

    pub fn set(&self, id: u32) -> Result<(), Errno> {
        let mut events = self.events.lock().unwrap();
        let event = events.get_mut(&id).ok_or(INVALID)?;
        event.is_set = true;
        event.age += 1;
        self.event_changed.notify_all();
        Ok(())
    }

    pub fn reset(&self, id: u32) -> Result<(), Errno> {
        let mut events = self.events.lock().unwrap();
        events.get_mut(&id).ok_or(INVALID)?.is_set = false;
        Ok(())
    }

    /// Returns false if the time ran out.
    pub fn wait(
        &self,
        list: &mut [Awaited],
        for_all: bool,
        timeout: Duration,
    ) -> Result<bool, Errno> {
        let events = self.events.lock().unwrap();
        let mut first_ages = Vec::new();
        for awaited in list.iter() {
            let age = events.get(&awaited.id).ok_or(INVALID)?.age;
            first_ages.push(if awaited.last_age == 0 {
                age
            } else {
                awaited.last_age
            });
        }
        let happened = |event: &Event, first_age: u64| event.is_set || event.age != first_age;
        let needed = if for_all { list.len() } else { 1 };
        let must_wait = |events: &mut HashMap<u32, Event>| {
            let is_over = |(awaited, age): &(&Awaited, &u64)| {
                events
                    .get(&awaited.id)
                    .is_none_or(|event| happened(event, **age))
            };
            list.iter().zip(&first_ages).filter(is_over).count() < needed
        };
        let (mut events, end) = self
            .event_changed
            .wait_timeout_while(events, timeout, must_wait)
            .unwrap();
        if end.timed_out() {
            return Ok(false);
        }
        for awaited in list {
            let event = events.get_mut(&awaited.id).ok_or(Errno(libc::EIO))?;
            event.is_set &= !event.auto_reset;
            if awaited.last_age != 0 {
                awaited.last_age = event.age;
            }
        }
        Ok(true)
    }

    /// Wakes the threads in `wait_for_signal`, whether or not the signal has an event.
    pub fn note_signal(&self) {
        let _events = self.events.lock().unwrap();
        self.signal_changed.notify_all();
    }

    pub fn wait_for_signal(&self, timeout: Duration, is_ready: impl Fn() -> bool) {
        let events = self.events.lock().unwrap();
        drop(
            self.signal_changed
                .wait_timeout_while(events, timeout, |_| !is_ready())
                .unwrap(),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn poll(events: &Events, list: &mut [Awaited], for_all: bool) -> bool {
        events.wait(list, for_all, Duration::ZERO).unwrap()
    }

    #[test]
    fn a_thread_that_counts_ages_sees_what_another_has_consumed() {
        let events = Events::default();
        let id = events.create(true).unwrap();
        let [mut plain, mut counting] = [0, 1].map(|last_age| [Awaited { id, last_age }]);
        assert!(!poll(&events, &mut counting, false));
        events.set(id).unwrap();
        for list in [&mut plain, &mut counting] {
            assert!(poll(&events, list, false));
            assert!(!poll(&events, list, false));
        }
    }

    #[test]
    fn a_wait_is_for_any_event_or_for_all() {
        let events = Events::default();
        let ids = [(); 2].map(|()| events.create(false).unwrap());
        let mut list = ids.map(|id| Awaited { id, last_age: 0 });
        events.set(ids[0]).unwrap();
        assert!(poll(&events, &mut list, false) && !poll(&events, &mut list, true));
        std::thread::scope(|scope| {
            scope.spawn(|| events.set(ids[1]));
            assert_eq!(
                events.wait(&mut list, true, Duration::from_secs(600)),
                Ok(true)
            );
        });
    }
}
