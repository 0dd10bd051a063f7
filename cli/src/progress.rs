//! Shows on a terminal that long work goes on. Short work shows nothing.

use std::{ops::ControlFlow, thread, time::Duration};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use lanecast_library::{Observer, Progress};

const DELAY: Duration = Duration::from_millis(700);
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Bar {
    bar: ProgressBar,
    spinning: ProgressStyle,
    counting: ProgressStyle,
}

impl Bar {
    fn hidden() -> Self {
        let style = |template| ProgressStyle::with_template(template).expect("it is valid");
        let spinning = style("{spinner} {msg} ({elapsed})");
        let bar = ProgressBar::hidden().with_style(spinning.clone()).with_message("working");
        Self { bar, spinning, counting: style("{msg} {wide_bar} {percent}% ({elapsed})") }
    }

    pub fn start() -> Self {
        let started = Self::hidden();
        let ticking = started.bar.clone();
        thread::spawn(move || {
            thread::sleep(DELAY);
            ticking.set_draw_target(ProgressDrawTarget::stderr());
            while !ticking.is_finished() {
                ticking.tick();
                thread::sleep(TICK);
            }
        });
        started
    }

    pub fn clear(&self) {
        if !self.bar.is_finished() {
            self.bar.finish_and_clear();
        }
    }
}

impl Observer for Bar {
    fn observe(&self, progress: Progress) -> ControlFlow<()> {
        match progress.steps {
            None => {
                self.bar.set_style(self.spinning.clone());
                self.bar.set_message(progress.stage);
                self.bar.unset_length();
            }
            Some((done, all)) => {
                if self.bar.length() != Some(all) {
                    self.bar.set_style(self.counting.clone());
                    self.bar.set_length(all);
                }
                self.bar.set_position(done);
            }
        }
        ControlFlow::Continue(())
    }
}
