//! The commands, run as a user runs them.

mod advice;
mod brief;
mod command_line;
mod common;
mod compare;
mod default_profile;
mod gates;
mod interface;
mod machines;
mod manual;
mod offload;
mod other_gpus;
mod outputs;
mod promises;
mod properties;
mod published;
mod ranks;
mod real_blocks;
mod real_jobs;
mod real_pairs;
mod sharing;
mod traces;
mod unusual_traces;
mod validate;
mod whatif;
mod wording;
