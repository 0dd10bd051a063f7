//! Tidies up before Ctrl-C or `kill` ends the process.

use std::thread;

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
    low_level::emulate_default_handler,
};

use crate::progress::Bar;

pub fn tidy_up_on_signal(bar: Bar) {
    // Without a handler the command still works, and a signal still ends it.
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
    thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            lanecast_library::abandon_drafts();
            bar.clear();
            // Dying by the signal itself tells a calling shell to stop too.
            let _ = emulate_default_handler(signal);
        }
    });
}
