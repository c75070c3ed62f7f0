//! Writes to each supported version of the `metrics` crate.
//!
//! Each version has its own global recorder, and the application's exporter is installed in only
//! one of them. We cannot know which, so we write to both.

use super::{Kind, Metric, Series};

/// What we need of a recorder, whichever version it is for.
pub trait Recorder {
    /// Tells this recorder from others, such as the one that stands in until one is installed.
    fn address(&self) -> usize;
    fn describe(&self, metric: &Metric);
    fn set_gauge(&self, breaker: &str, series: Series, value: f64);
    fn increment_counter(&self, breaker: &str, series: Series, increment: u64);
}

macro_rules! versions {
    ($($module:ident $version:ident),*) => {
        /// Calls `write` with this thread's recorder of each version.
        pub fn for_each_recorder(mut write: impl FnMut(&dyn Recorder)) {
            $($version::with_recorder(|recorder| write(&$module::Adapter(recorder)));)*
        }

        $(mod $module {
            use super::{Kind, Metric, Recorder, Series};
            use $version::{Key, Label, Level, Metadata};

            const METADATA: Metadata<'static> = Metadata::new("breaker_runtime", Level::INFO, None);

            pub struct Adapter<'a>(pub &'a dyn $version::Recorder);

            impl Recorder for Adapter<'_> {
                fn address(&self) -> usize {
                    std::ptr::from_ref(self.0).addr()
                }

                fn describe(&self, metric: &Metric) {
                    let (name, help) = (metric.name.into(), metric.help.into());
                    match metric.kind {
                        Kind::Gauge => self.0.describe_gauge(name, None, help),
                        Kind::Counter => self.0.describe_counter(name, None, help),
                    }
                }

                fn set_gauge(&self, breaker: &str, series: Series, value: f64) {
                    self.0.register_gauge(&key(breaker, series), &METADATA).set(value);
                }

                fn increment_counter(&self, breaker: &str, series: Series, increment: u64) {
                    self.0.register_counter(&key(breaker, series), &METADATA).increment(increment);
                }
            }

            fn key(breaker: &str, series: Series) -> Key {
                let mut labels = vec![Label::new("breaker", breaker.to_owned())];
                labels.extend(series.label.map(|(key, value)| Label::new(key, value)));
                Key::from_parts(series.metric, labels)
            }
        })*
    };
}

versions!(v024 metrics_024, v025 metrics);
