//! Learns what the host's memory gives to a program's own staging threads.

use lanecast_hardware::HostCopy;
use lanecast_model::{Bandwidth, Staging};

/// Further threads must gain this much to be worth their cores.
const LEAST_GAIN: f64 = 1.05;
/// Memory that slowed no thread is taken to give this many times what they reached.
const MOST_HEADROOM: f64 = 100.0;

/// Takes the fewest threads that are nearly the fastest, and the rates that reproduce both theirs and
/// that of the fewest measured. With no measurements, `staging` stays as it is.
pub(super) fn fit(copies: &[HostCopy], staging: &mut Staging) {
    let fastest = copies.iter().map(|copy| copy.bytes_per_second).fold(0.0, f64::max);
    let good = copies.iter().filter(|copy| copy.bytes_per_second * LEAST_GAIN >= fastest);
    let (Some(few), Some(many)) =
        (copies.iter().min_by_key(|copy| copy.threads), good.min_by_key(|copy| copy.threads))
    else {
        return;
    };
    let seconds = |copy: &HostCopy| 1.0 / copy.bytes_per_second;
    let share = |copy: &HostCopy| 1.0 / f64::from(copy.threads);
    let slope = (seconds(few) - seconds(many)) / (share(few) - share(many));
    let of_memory = (seconds(many) - slope * share(many)).max(seconds(many) / MOST_HEADROOM);
    let of_thread = (seconds(many) - of_memory) / share(many);
    staging.threads = many.threads;
    staging.thread_rate = Bandwidth::from_bytes_per_second(1.0 / of_thread);
    staging.memory_rate = Bandwidth::from_bytes_per_second(1.0 / of_memory);
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use lanecast_model::Profile;

    use super::*;

    fn fitted(rates: &[(u32, f64)]) -> Staging {
        let copy =
            |&(threads, rate): &(u32, f64)| HostCopy { threads, bytes_per_second: rate * 1e9 };
        let mut staging = Profile::built_in("h100").unwrap().staging;
        fit(&Vec::from_iter(rates.iter().map(copy)), &mut staging);
        staging
    }

    #[test]
    fn the_rates_of_one_thread_and_of_all_predict_those_between() {
        // Measured on the host of an H200.
        let rates = [(1, 5.5), (2, 11.4), (4, 21.7), (8, 36.6), (12, 47.1), (16, 54.0)];
        let mut staging = fitted(&rates);
        assert_eq!(staging.threads, 16);
        for (threads, rate) in rates {
            staging.threads = threads;
            assert_relative_eq!(
                staging.threaded().bytes_per_second(),
                rate * 1e9,
                max_relative = 0.1
            );
        }
    }

    #[test]
    fn threads_that_gain_nothing_are_not_used() {
        for (rates, threads, rate) in [
            (&[(1, 12.0), (2, 19.5), (4, 20.0), (8, 19.0)][..], 2, 19.5e9),
            (&[(1, 9.0), (2, 9.1)], 1, 9e9),
            (&[(1, 5.0), (2, 11.0)], 2, 11e9),
        ] {
            let staging = fitted(rates);
            assert_eq!(staging.threads, threads);
            assert_relative_eq!(staging.threaded().bytes_per_second(), rate, max_relative = 1e-6);
        }
    }
}
