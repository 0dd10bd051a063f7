//! Holds the kernels that the back end runs.

pub const STAND_IN: &str = include_str!("../ptx/stand_in.ptx");

/// The entry points of [`STAND_IN`], each with the length of its arguments in 8-byte words.
pub const STAND_INS: [(&str, u32); 4] =
    [("stand_in", 7), ("stand_in_32", 32), ("stand_in_128", 128), ("stand_in_512", 512)];

/// The entry point of [`STAND_IN`] that measures the timer which the others watch.
pub const TIME_TIMER: &str = "time_timer";

/// The real kernels: `scale`, `hash` and `scale_zero_copy`.
pub const REAL: &str = include_str!("../ptx/real.ptx");

/// What `scale` and `scale_zero_copy` make of one word.
pub fn scale(word: u32) -> u32 {
    word.wrapping_mul(3).wrapping_add(7)
}

/// What `hash` makes of one word.
pub fn hash(word: u32) -> u32 {
    (0..512).fold(word, |x, _| (x ^ (x >> 15)).wrapping_mul(0x2c1b_3c6d).wrapping_add(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stand_in_takes_as_many_words_as_it_is_listed_with() {
        for (name, words) in STAND_INS {
            let (_, entry) = STAND_IN.split_once(&format!(".entry {name}(")).unwrap();
            let (parameters, _) = entry.split_once(')').unwrap();
            let size = |rest: &str| rest.split(']').next().unwrap().parse::<u32>().unwrap();
            assert_eq!(parameters.split('[').skip(1).map(size).sum::<u32>(), words * 8, "{name}");
        }
    }
}
