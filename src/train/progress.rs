//! A ready progress bar.

use alloc::string::ToString;
use core::ops::ControlFlow;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::trainer::Trainer;
use crate::float::Float;

impl<T: Float> Trainer<'_, T> {
    /// Shows a bar with the epoch's losses on standard error, if that is a terminal. Needs the
    /// `progress` feature.
    pub fn progress_bar(self) -> Self {
        let mut bar: Option<ProgressBar> = None;
        self.on_epoch(move |epoch, _| {
            // A number that does not rise belongs to a new run, which gets a bar of its own.
            bar.take_if(|bar| bar.position() >= epoch.number as u64);
            let bar = bar.get_or_insert_with(|| {
                let style = ProgressStyle::with_template("{bar:30} {elapsed:>3} {msg}")
                    .expect("the template is valid");
                ProgressBar::new(epoch.limit as u64)
                    .with_style(style)
                    .with_finish(ProgressFinish::Abandon)
            });
            bar.set_position(epoch.number as u64);
            bar.set_message(epoch.to_string());
            if epoch.number == epoch.limit {
                bar.finish();
            }
            ControlFlow::Continue(())
        })
    }
}
