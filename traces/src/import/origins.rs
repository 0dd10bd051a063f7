//! Finds where in the program each thread was at each time.

mod frames;
mod own_work;

use std::{ops::Range, sync::Arc};

use foldhash::{HashMap, HashSet};

use lanecast_model::{LoopOwner, Origin, Role, without_folders};

use self::frames::{Frame, Owner};
use super::{one_offs::OneOffs, steps::Part};
use crate::{
    names::Meaning,
    recording::{Name, Recording, Scope, ScopeKind},
};

/// A longer call is worth naming as what the host was in.
const NOTABLE_CALL: i64 = 20_000;
/// Scopes within this many others are passed over, which bounds the work for each.
const DEEPEST: usize = 128;

/// What a thread was in.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Place {
    operator: Option<Name>,
    range: Option<Name>,
    /// The operator around the user's, or else the profiler's step. It stands in for a range.
    around: Option<Name>,
    frame: Option<Name>,
    /// The innermost function of a library, within that of the user.
    library_frame: Option<Name>,
    is_compiled: bool,
    /// Whether its innermost function or range is of a library that runs loops.
    is_loop_code: bool,
    one_off: Option<Role>,
}

pub(super) struct Origins<'r> {
    recording: &'r Recording,
    /// By thread: from each time on, its place.
    places: HashMap<u64, Vec<(i64, Place)>>,
    /// By thread, in order of time.
    notable_calls: HashMap<u64, Vec<(Range<i64>, Name)>>,
    /// The thread whose ranges and functions hold for threads without any, such as autograd's.
    main_thread: u64,
    pub(super) loop_owner: Option<LoopOwner>,
    one_offs: OneOffs,
    /// The functions, ranges and operators that do the program's own work.
    own_work: HashSet<Name>,
    interned: HashMap<(Place, bool), Arc<Origin>>,
}

impl<'r> Origins<'r> {
    pub(super) fn of(recording: &'r Recording, part: &Part) -> Self {
        let mut owners = HashMap::default();
        let places = recording
            .scopes
            .chunk_by(|a, b| a.thread == b.thread)
            .map(|scopes| (scopes[0].thread, places(scopes, recording, &mut owners)));
        let mut notable_calls: HashMap<u64, Vec<_>> = HashMap::default();
        for call in
            recording.calls.iter().filter(|call| call.time.end - call.time.start > NOTABLE_CALL)
        {
            notable_calls.entry(call.thread).or_default().push((call.time.clone(), call.function));
        }
        notable_calls.values_mut().for_each(|calls| calls.sort_by_key(|(time, _)| time.start));
        Self {
            recording,
            places: places.collect(),
            notable_calls,
            main_thread: part.steps[0].thread,
            loop_owner: recording.loop_owner(),
            one_offs: OneOffs::of(recording, &part.steps, part.start),
            own_work: own_work::names(recording, &part.steps),
            interned: HashMap::default(),
        }
    }

    pub(super) fn at(&self, thread: u64, time: i64) -> Place {
        let of_thread = |thread| {
            let changes = self.changes(thread);
            changes[..changes.partition_point(|&(from, _)| from <= time)]
                .last()
                .map_or_else(Place::default, |&(_, place)| place)
        };
        let (own, main) = (of_thread(thread), of_thread(self.main_thread));
        Place {
            range: own.range.or(main.range),
            frame: own.frame.or(main.frame),
            library_frame: own.library_frame.or(main.library_frame.filter(|_| own.frame.is_none())),
            around: own.around.or(main.around),
            one_off: self.one_offs.at(time),
            ..own
        }
    }

    /// Cuts `time` wherever the thread's place changes. Outside operators, long calls count as such.
    pub(super) fn during(&self, thread: u64, time: Range<i64>) -> Vec<(Place, i64)> {
        let changes = self.changes(thread);
        let changes = &changes[changes.partition_point(|&(from, _)| from <= time.start)..];
        let calls = self.notable_calls.get(&thread).map_or(&[][..], Vec::as_slice);
        let calls = &calls[calls.partition_point(|(call, _)| call.end <= time.start)..];
        let calls = &calls[..calls.partition_point(|(call, _)| call.start < time.end)];

        let mut cuts: Vec<i64> =
            changes.iter().map(|&(from, _)| from).take_while(|&from| from < time.end).collect();
        cuts.extend(
            calls
                .iter()
                .flat_map(|(call, _)| [call.start, call.end])
                .filter(|cut| time.contains(cut)),
        );
        cuts.extend([time.start, time.end]);
        cuts.sort_unstable();
        let part = |cut: &[i64]| {
            let place = self.at(thread, cut[0]);
            let call = calls.get(calls.partition_point(|(call, _)| call.end <= cut[0]));
            let call =
                call.filter(|(call, _)| call.contains(&cut[0])).map(|&(_, function)| function);
            (Place { operator: place.operator.or(call), ..place }, cut[1] - cut[0])
        };
        cuts.windows(2).map(part).collect()
    }

    /// None if nothing is known of the place.
    pub(super) fn origin(&mut self, place: Place) -> Option<Arc<Origin>> {
        (place != Place::default()).then(|| self.intern(place, false))
    }

    /// The origin of loading or compiling, which the trace calls `name`.
    pub(super) fn first_use(&mut self, name: Name, place: Place) -> Arc<Origin> {
        self.intern(
            Place { operator: Some(name), around: place.operator.or(place.around), ..place },
            true,
        )
    }

    fn intern(&mut self, place: Place, first_use: bool) -> Arc<Origin> {
        let names = &self.recording.names;
        let make = || {
            let text = |name: Option<Name>| name.map(|name| without_folders(&names[name]).into());
            let [frame, library] =
                [place.frame, place.library_frame].map(|name| Frame::parse(&names[name?]));
            Arc::new(Origin {
                operator: text(place.operator),
                range: text(place.range.or(place.around)),
                library: library.as_ref().map(|frame| frame.package().into()),
                library_function: library.map(|frame| frame.function.into()),
                function: frame.as_ref().map(|frame| frame.function.into()),
                file: frame.as_ref().map(Frame::place),
                first_use,
                compiled: place.is_compiled,
                own_work: [place.operator, place.range, place.frame]
                    .iter()
                    .flatten()
                    .any(|name| self.own_work.contains(name)),
                loop_code: place.is_loop_code && self.loop_owner.is_some(),
                role: place.one_off,
            })
        };
        self.interned.entry((place, first_use)).or_insert_with(make).clone()
    }

    fn changes(&self, thread: u64) -> &[(i64, Place)] {
        self.places.get(&thread).map_or(&[], Vec::as_slice)
    }
}

/// Flattens one thread's nested scopes.
fn places(
    scopes: &[Scope],
    recording: &Recording,
    owners: &mut HashMap<Name, Owner>,
) -> Vec<(i64, Place)> {
    let mut changes: Vec<(i64, Place)> = Vec::new();
    let mut open: Vec<(&Scope, Owner)> = Vec::new();
    let mut change = |time: i64, open: &[(&Scope, Owner)]| {
        let place = open
            .iter()
            .fold(Place::default(), |outer, &(scope, owner)| enter(outer, scope, owner, recording));
        if changes.last().is_none_or(|&(_, last)| last != place) {
            changes.push((time, place));
        }
    };
    let mut owner_of = |scope: &Scope| match scope.kind {
        ScopeKind::Frame => *owners.entry(scope.name).or_insert_with(|| {
            Frame::parse(&recording.names[scope.name])
                .map_or(Owner::Plumbing, |frame| frame.owner())
        }),
        ScopeKind::Operator | ScopeKind::Range => Owner::User,
    };
    let telling = scopes
        .iter()
        .map(|scope| (scope, owner_of(scope)))
        .filter(|&(_, owner)| owner != Owner::Plumbing);
    for next in telling.map(Some).chain([None]) {
        // Ranges need not nest, so any of the open ones may end first.
        let now = next.map_or(i64::MAX, |(scope, _)| scope.time.start);
        while let Some(index) = (0..open.len())
            .rev()
            .filter(|&index| open[index].0.time.end <= now)
            .min_by_key(|&index| open[index].0.time.end)
        {
            change(open.remove(index).0.time.end, &open);
        }
        // A library's functions leave room for the operators inside them.
        let deepest = |owner| if owner == Owner::Library { DEEPEST / 2 } else { DEEPEST };
        if let Some(scope) = next.filter(|&(_, owner)| open.len() < deepest(owner)) {
            open.push(scope);
            change(now, &open);
        }
    }
    changes
}

fn enter(outer: Place, scope: &Scope, owner: Owner, recording: &Recording) -> Place {
    let name = Some(scope.name);
    let means = |meaning| recording.names.means(scope.name, meaning);
    let is_users_call = |name| recording.names.means(name, Meaning::CalledByUser);
    let is_optimiser = |name| recording.names.means(name, Meaning::Role(Role::Optimiser));
    match scope.kind {
        _ if means(Meaning::CompiledCode) => Place { is_compiled: true, ..outer },
        ScopeKind::Operator if outer.operator.is_some_and(is_users_call) => outer,
        ScopeKind::Operator if is_users_call(scope.name) => {
            Place { operator: name, around: outer.operator.or(outer.around), ..outer }
        }
        ScopeKind::Operator => Place { operator: name, ..outer },
        ScopeKind::Range if means(Meaning::ProfilerStep) => Place { around: name, ..outer },
        ScopeKind::Range => Place {
            range: name,
            is_loop_code: outer.is_loop_code || means(Meaning::LoopCode),
            ..outer
        },
        ScopeKind::Frame if owner == Owner::Library => Place {
            library_frame: name,
            is_loop_code: means(Meaning::LoopCode),
            range: outer.range.filter(|&range| !(means(Meaning::Closure) && is_optimiser(range))),
            ..outer
        },
        // Without folders, a library's files pass for the user's. They lie further in.
        ScopeKind::Frame if !recording.holds.folders => {
            Place { frame: outer.frame.or(name), ..outer }
        }
        ScopeKind::Frame => {
            Place { frame: name, library_frame: None, is_loop_code: false, ..outer }
        }
    }
}
