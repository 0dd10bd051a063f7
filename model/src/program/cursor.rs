//! Ways through a program's calls in the order in which they are made.

use std::ops::Range;

use super::{
    code::{Instruction, Program},
    ids::{CallId, GraphId, ThreadId},
};

/// Gives one thread's calls. It follows repeats without unrolling them.
#[derive(Debug, Clone)]
pub struct Cursor<'p> {
    code: &'p [Instruction],
    next: usize,
    turns_left: Vec<u64>,
}

impl<'p> Cursor<'p> {
    pub fn of_thread(program: &'p Program, thread: ThreadId) -> Self {
        Self::over(program, &program.threads[thread])
    }

    /// The calls inside a graph.
    pub fn of_graph(program: &'p Program, graph: GraphId) -> Self {
        Self::over(program, &program.graphs[graph].body)
    }

    fn over(program: &'p Program, part: &Range<usize>) -> Self {
        Self { code: &program.code[..part.end], next: part.start, turns_left: Vec::new() }
    }

    /// Goes on at the join of the graph that has just forked.
    pub fn skip_graph(&mut self, program: &Program, graph: GraphId) {
        self.next = program.graphs[graph].body.end;
    }
}

impl Iterator for Cursor<'_> {
    type Item = CallId;

    #[inline]
    fn next(&mut self) -> Option<CallId> {
        loop {
            let instruction = *self.code.get(self.next)?;
            self.next += 1;
            match instruction {
                Instruction::Call(call) => return Some(call),
                Instruction::BeginRepeat { count: 0, end } => self.next = end + 1,
                Instruction::BeginRepeat { count, .. } => self.turns_left.push(count - 1),
                Instruction::EndRepeat { begin } => match self.turns_left.last_mut() {
                    Some(left) if *left > 0 => {
                        *left -= 1;
                        self.next = begin + 1;
                    }
                    _ => drop(self.turns_left.pop()),
                },
            }
        }
    }
}

/// Goes through the calls of all threads with no clock, each as far as it can get.
pub struct Interleaving<'p>(Vec<std::iter::Peekable<Cursor<'p>>>);

impl<'p> Interleaving<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self(
            program.threads().map(|thread| Cursor::of_thread(program, thread).peekable()).collect(),
        )
    }

    /// Runs until every thread has ended or is blocked, which `make` says by returning false.
    pub fn run(&mut self, mut make: impl FnMut(CallId) -> bool) {
        let mut moved = true;
        while std::mem::take(&mut moved) {
            for thread in &mut self.0 {
                while thread.next_if(|&call| make(call)).is_some() {
                    moved = true;
                }
            }
        }
    }

    /// The calls at which threads are blocked.
    pub fn blocked(&mut self) -> impl Iterator<Item = CallId> {
        self.0.iter_mut().filter_map(|thread| thread.peek().copied())
    }
}
