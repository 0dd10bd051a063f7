//! Units, schedules and profiles as files.

use lanecast_model::{Bandwidth, Bytes, Format, KernelClass, Profile, Schedule, SourceKind, Time};

fn mistake(ops: &str) -> String {
    Schedule::parse(&format!("version = 1\nops = [{ops}]"), Format::Toml).unwrap_err().to_string()
}

#[test]
fn quantities_are_read_as_people_type_them() {
    for text in ["64MiB", "64 mib", " 65_536 KiB ", "67108864", "0.0625GiB", "64\u{a0}MIB"] {
        assert_eq!(text.parse(), Ok(Bytes::mib(64)), "{text}");
    }
    for text in ["20us", "20 µs", "20 μs", "0.02 MS", "2e4ns"] {
        assert_eq!(text.parse(), Ok(Time::from_nanos(20_000)), "{text}");
    }
    assert_eq!("64 MB".parse(), Ok(Bytes::new(64_000_000)));
    assert_eq!("1.5 gb / s".parse(), Ok(Bandwidth::from_bytes_per_second(1.5e9)));
}

#[test]
fn a_mistaken_quantity_says_why() {
    for (text, why) in [
        ("5", "no unit"),
        ("-1 ms", "negative"),
        ("1,5 ms", "comma"),
        ("1e30 s", "overflows"),
        ("NaN s", "number"),
        ("3 MB", "`mb`"),
    ] {
        assert!(text.parse::<Time>().unwrap_err().to_string().contains(why), "{text}");
    }
}

#[test]
fn a_mistaken_schedule_names_the_place_and_the_cause() {
    let cases = [
        (
            r#"{ op = "repeat", count = 1, ops = [{ op = "copy", byts = 1 }] }"#,
            "ops[0].ops[0].byts: unknown field `byts`, expected one of `op`, `stream`, `name`, `direction`, `bytes`",
        ),
        (
            r#"{ op = "sync" }, { op = "host", time = "1 us", blocks = 1 }"#,
            "ops[1]: the field `blocks` does not belong to a `host`",
        ),
        (
            r#"{ op = "record", event = "ready" }, { op = "wait", event = "redy" }"#,
            "ops[1]: event `redy` is recorded nowhere; the nearest known event is `ready`",
        ),
        (
            r#"{ op = "graph", ops = [{ op = "sync" }] }"#,
            "ops[0].ops[0]: a `sync` cannot be captured inside a graph",
        ),
        (
            r#"{ op = "repeat", count = 9000, ops = [{ op = "host", time = "1 h" }] }"#,
            "ops[0]: the times add up to over the limit of 100 days",
        ),
        (
            r#"{ op = "kernel", time = "1 us", reads = ["x"] }"#,
            "ops[0]: buffer `x` is not declared in `buffers`",
        ),
    ];
    for (ops, message) in cases {
        assert!(mistake(ops).starts_with(message), "{}", mistake(ops));
    }
}

#[test]
fn a_byte_order_mark_line_endings_and_letter_case_change_nothing() {
    let clean = "version = 1\n[[ops]]\nop = \"copy\"\ndirection = \"h2d\"\nbytes = \"1 MiB\"\nmemory = \"pageable\"\n";
    let saved = "version = 1\r\n[[ops]]\r\nop = \"Copy\"\r\ndirection = \" H2D\"\r\nbytes = \"1mib\"\r\nmemory = \"PAGEABLE\"\r\n";
    assert_eq!(
        Schedule::parse(saved, Format::Toml).unwrap(),
        Schedule::parse(clean, Format::Toml).unwrap()
    );
}

#[test]
fn every_built_in_profile_has_its_own_name_and_source_and_round_trips() {
    for name in Profile::built_in_names() {
        let profile = Profile::built_in(&name.to_uppercase()).unwrap();
        assert_eq!(profile.name, name);
        assert_ne!(profile.source.kind, SourceKind::Modified, "{name}");
        assert_eq!(Profile::parse(&Format::Toml.write(&profile).unwrap()).unwrap(), profile);
    }
}

#[test]
fn a_changed_profile_no_longer_claims_to_be_measured() {
    let extended = Profile::parse("version = 1\nextends = \"h100\"\nlink.lanes = 8").unwrap();
    assert_eq!((extended.link.lanes, extended.source.kind), (8, SourceKind::Modified));
    assert_eq!(Profile::built_in("h100").unwrap().with("Link.Lanes", " 8").unwrap(), extended);
}

#[test]
fn a_mistaken_parameter_is_named() {
    let with =
        |key, value| Profile::built_in("h100").unwrap().with(key, value).unwrap_err().to_string();
    assert_eq!(
        with("copy.engine", "2"),
        "unknown parameter `copy.engine`; the nearest known one is `copy.engines`"
    );
    assert_eq!(
        with("link.generation", "7"),
        "link.generation: 7 is out of range; it must be from 1 to 6"
    );
    assert!(
        with("gpu.memory_bandwidth", "0 GB/s")
            .starts_with("gpu.memory_bandwidth: 0 B/s is out of range")
    );
    assert!(with("link.read_weight", "nan").starts_with("link.read_weight: NaN is out of range"));
}

#[test]
fn equal_origins_are_read_as_one() {
    let origin = r#"origin = { operator = "aten::item", file = "train.py:7" }"#;
    let ops = format!(r#"{{ op = "memset", bytes = 4, {origin} }}, {{ op = "sync", {origin} }}"#);
    let schedule = Schedule::parse(&format!("version = 1\nops = [{ops}]"), Format::Toml).unwrap();
    let [first, second] = [0, 1].map(|index| schedule.ops[index].origin.as_ref().unwrap());
    assert!(std::sync::Arc::ptr_eq(first, second));
    assert_eq!(first.to_string(), "aten::item in train.py:7");
}

#[test]
fn a_shared_links_name_keeps_its_case_in_a_change() {
    let text = "version = 1\nextends = 'h100'\n[shared.Switch]\nh2d = '5 GB/s'";
    let changed = Profile::parse(text).unwrap().with("Shared.Switch.H2D", "50 GB/s").unwrap();
    assert_eq!(changed.shared.len(), 1);
    assert_eq!(changed.shared["Switch"].h2d.unwrap().bytes_per_second(), 50e9);
}

#[test]
fn a_schedule_that_is_too_large_for_its_names_alone_is_abridged() {
    use lanecast_model::{Abridged, Kernel, Time, write_or_abridge};
    let name = format!("void solve<Stencil>({})", "float*, ".repeat(1000));
    let class = KernelClass { label: Some("solve<Stencil>".into()), ..KernelClass::default() };
    let kernel = Kernel { class: Some(class.into()), ..Kernel::timed(0, Time::ZERO).named(&name) };
    let launches = |count| Schedule::new(vec![kernel.clone().into(); count]);
    let (whole, abridged) = write_or_abridge(launches(2), Format::Toml).unwrap();
    assert!(whole.contains(&name) && abridged.is_none());
    let (short, abridged) = write_or_abridge(launches(3000), Format::Toml).unwrap();
    assert_eq!(
        (short.matches("\"solve<Stencil>\"").count(), abridged),
        (3000, Some(Abridged::Names))
    );
}

#[test]
fn a_name_is_suggested_only_if_it_is_near() {
    let mistake = |name| Profile::built_in(name).unwrap_err().to_string();
    for (typed, near) in [("h101", "h100"), ("4090", "rtx4090"), ("V100-SXM2", "v100")] {
        assert!(mistake(typed).contains(&format!("the nearest is `{near}`")), "{typed}");
    }
    for far in ["mi300x", "p4", "tpu"] {
        assert!(mistake(far).contains("the known ones are"), "{far}");
    }
}

#[test]
fn a_profile_is_read_from_json_too() {
    let h100 = Profile::built_in("h100").unwrap();
    assert_eq!(Profile::parse(&Format::Json.write(&h100).unwrap()), Ok(h100));
    let narrow = Profile::parse(r#" {"version": 1, "extends": "h100", "link": {"lanes": 8}}"#);
    assert_eq!(narrow.unwrap().link.lanes, 8);
}
