//! Reads that are attached to frames: what they give is right, and a hostile plugin gets no more.

use crate::frame_values::{are_right_or_missing, int, recordings, run, toy};
use stackglot_tests::Jdk;

const COLLECTORS: [(u32, &[&str]); 6] = [
    (17, &["-XX:+UseG1GC"]),
    (17, &["-XX:+UseZGC"]),
    (21, &["-XX:+UseShenandoahGC"]),
    (21, &["-XX:+UseParallelGC", "-XX:TieredStopAtLevel=1"]),
    (25, &["-XX:+UseZGC"]),
    (25, &["-XX:+UseSerialGC", "-Xint"]),
];

#[test]
fn a_value_is_right_or_missing_in_any_tier_under_any_collector() {
    for (jdk, flags) in COLLECTORS {
        are_right_or_missing(&Jdk::get(jdk), flags);
    }
}

#[test]
fn only_owned_frames_are_read_and_none_of_the_jdks() {
    let toy = toy("owns.classes = ['Frames$Owned', 'java.*']\n\
        [read.slots]\nframe = '*.*'\nfields.'s#' = { numbered = [0, 40], path = 'slot#' }\nfields.inside = 'this.value'\n\
        [read.strings]\nframe = '*.*'\nlocal = 'java.lang.String'\n\
        [read.root]\nstatic = 'Frames$Owned.ROOT'\npath = 'depth'\n[read.name]\nthread = 'java.lang.Thread'\npath = 'name'");
    let (mut has_label, mut has_roots) = (false, false);
    for recording in recordings(&run(&toy, &Jdk::get(25), COLLECTORS[5].1, &["record=recorded"])) {
        let Some(state) = recording.states("toy")[0] else { continue };
        let text = String::from_utf8_lossy(&state.0);
        assert!(!text.contains("swordfish"), "{text}");
        has_label |= text.contains("level0");
        has_roots |=
            int(state.root().and_then(|it| it.get("root"))) == Some(-7) && text.contains("main");
    }
    assert!(has_label && has_roots);
}

#[test]
fn a_plan_that_reads_all_it_can_neither_crashes_nor_stalls_the_jvm() {
    let toy = toy("owns.classes = ['*']\n\
        [parts.all.fields]\nid = '@id'\nclass = '@class-id'\nitself = ''\nup = { chain = 'outer|next|<Object>', fields.class = '@class' }\nitems.slice = {}\n\
        [read.slots]\nframe = '*.*'\nfields.'s#' = { numbered = [0, 60], path = 'slot#', use = 'all' }\n\
        fields.'o#' = { numbered = [0, 9], path = 'slot#', once = true, use = 'all' }\n\
        fields.range.slice = { array = 'slot1', start = 'slot0-9', length = 'slot65535' }\n\
        [read.objects]\nframe = '*.*'\nlocal = 'java.lang.Object'\nuse = 'all'");
    for (jdk, flags) in COLLECTORS {
        let verified = [
            flags,
            &[
                "-XX:+UnlockDiagnosticVMOptions",
                "-XX:+VerifyBeforeGC",
                "-Xlog:disable",
                "-Xcheck:jni",
            ],
        ]
        .concat();
        let scene = run(&toy, &Jdk::get(jdk), &verified, &[]);
        assert!(
            scene.status()["plugins"]["toy"]["calls"].as_u64().unwrap() > 20,
            "{flags:?}: {}",
            scene.status()
        );
    }
}
