//! Shows on a terminal that long work goes on. Short work shows nothing.

use std::{thread, time::Duration};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_millis(700);
const TICK: Duration = Duration::from_millis(100);

pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> Self {
        let progress = Self(ProgressBar::hidden());
        progress.stage("working");
        let bar = progress.0.clone();
        thread::spawn(move || {
            thread::sleep(DELAY);
            bar.set_draw_target(ProgressDrawTarget::stderr());
            while !bar.is_finished() {
                bar.tick();
                thread::sleep(TICK);
            }
        });
        progress
    }

    /// Begins work of unknown length.
    pub fn stage(&self, name: &'static str) {
        self.restyle("{spinner} {msg} ({elapsed})", name);
    }

    /// Begins work that tells the returned function its steps done and its steps in all.
    pub fn counted(&self, name: &'static str) -> impl Fn(u64, u64) + Sync {
        self.restyle("{msg} {wide_bar} {pos}/{len} ({elapsed})", name);
        |done, all| {
            self.0.set_length(all);
            self.0.set_position(done);
        }
    }

    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }

    fn restyle(&self, template: &str, name: &'static str) {
        self.0.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
        self.0.set_message(name);
    }
}
