//! The commands, run as a user runs them.

mod advice;
mod command_line;
mod common;
mod compare;
mod default_profile;
mod interface;
mod manual;
mod outputs;
mod published;
mod real_jobs;
mod real_pairs;
mod traces;
mod whatif;
