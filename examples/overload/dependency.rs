//! A server with one queue. Like most servers, it works on a call even if the caller has left.

use std::sync::Mutex;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

const NETWORK_DELAY: Duration = Duration::from_millis(10);

pub struct Dependency {
    start: Instant,
    /// The calls a second that it can serve, in each second since the start.
    capacity: fn(u32) -> u32,
    busy_until: Mutex<Instant>,
}

impl Dependency {
    pub fn new(start: Instant, capacity: fn(u32) -> u32) -> Self {
        Self { start, capacity, busy_until: Mutex::new(start) }
    }

    pub async fn serve(&self) {
        sleep_until(self.join_queue() + NETWORK_DELAY).await;
    }

    /// Says when the work on a new call will end.
    fn join_queue(&self) -> Instant {
        let mut busy_until = self.busy_until.lock().expect("nothing panics under this lock");
        let begins = Instant::now().max(*busy_until);
        let capacity = (self.capacity)((begins - self.start).as_secs() as u32);
        *busy_until = begins + Duration::from_secs(1) / capacity;
        *busy_until
    }
}
