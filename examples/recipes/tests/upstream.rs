//! An HTTP server that gives the replies that a test has queued.

use crate::support;
use axum::Router;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use tokio::sync::Notify;

pub struct Upstream {
    pub url: String,
    replies: Arc<Mutex<VecDeque<Response>>>,
    /// Notified of a request for which no reply is queued. That request never gets one.
    pub stalled: Arc<Notify>,
}

impl Upstream {
    pub async fn start() -> Self {
        let (replies, stalled) =
            (Arc::<Mutex<VecDeque<Response>>>::default(), Arc::<Notify>::default());
        let shared = (Arc::clone(&replies), Arc::clone(&stalled));
        let handler = move || async move {
            let next = shared.0.lock().unwrap().pop_front();
            let Some(reply) = next else {
                shared.1.notify_one();
                return std::future::pending().await;
            };
            reply
        };
        let address = support::serve(Router::new().fallback(handler)).await.unwrap();
        Self { url: format!("http://{address}"), replies, stalled }
    }

    pub fn will_reply(&self, reply: impl IntoResponse) {
        self.replies.lock().unwrap().push_back(reply.into_response());
    }

    pub fn will_fail(&self, status: StatusCode, times: usize) {
        (0..times).for_each(|_| self.will_reply(status));
    }

    pub fn unused_replies(&self) -> usize {
        self.replies.lock().unwrap().len()
    }
}
