//! A project's test cases: in its `captures` folder, `N.json` is a raw capture and `N.txt` what the
//! plugin is expected to make of it.

use super::replay::{Replayer, Shown};
use super::{print, reads};
use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use similar::TextDiff;
use stackglot_model::{Escaped, notice};
use stackglot_plan::{Outcomes, Plan};
use stackglot_resolve::Manifest;
use stackglot_resolve::Recording;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

/// The most captures that one recording adds.
const MAX_ADDED: usize = 50;
/// The most of those that are printed.
const MAX_PRINTED: usize = 5;

/// A capture's file.
#[derive(Serialize, Deserialize)]
struct Case {
    // What the manifest said when the capture was taken.
    name: String,
    read: Plan,
    exceptions: Vec<serde_json::Value>,
    capture: serde_json::Value,
}

impl Case {
    fn load(file: &Path) -> Result<(Self, Recording)> {
        let load = || -> Result<_> {
            let case: Self = serde_json::from_str(&read_text(file)?)?;
            let recording =
                Recording::parse(&case.capture.to_string()).map_err(anyhow::Error::msg)?;
            Ok((case, recording))
        };
        load().map_err(|why| {
            let why = Escaped(&why.to_string()).to_string();
            anyhow!("{} is not a capture ({why}); delete it, and record again", file.display())
        })
    }

    fn was_taken_for(&self, manifest: &Manifest) -> bool {
        let plans = |family: &serde_json::Value| {
            ["class", "read", "read_once", "read_later", "backtrace"].map(|key| family[key].clone())
        };
        self.name == manifest.name
            && json!(self.read) == json!(manifest.read)
            && self
                .exceptions
                .iter()
                .map(plans)
                .eq(manifest.exceptions.iter().map(|it| plans(&json!(it))))
    }
}

/// Adds the distinct captures in `recordings` that have a frame of the plugin's.
pub(crate) fn keep(wasm: &Path, project: &Path, recordings: &Path) -> Result<i32> {
    // It has logged the same in the JVM.
    stackglot_sandbox::WHOLE_LOG.get_or_init(|| |_| ());
    let replayer = Replayer::start(wasm)?;
    let manifest = replayer.manifest();
    let folder = project.join("captures");

    // Captures that differ only in what the plugin does not show would all test the same thing.
    let mut seen = HashSet::new();
    let mut stale = Vec::new();
    for file in files_in(&folder, "json")? {
        match Case::load(&file)? {
            (case, old) if case.was_taken_for(manifest) => {
                _ = seen.insert(replayer.show(&old).text)
            }
            _ => stale.push(file),
        }
    }

    let (added, unresolved) = new_captures(&replayer, recordings, seen)?;
    ensure!(
        !slept_throughout(&manifest.name, recordings)?,
        "the plugin never woke, as none of {:?} was loaded; check `wakes` in plugin.toml",
        manifest.wakes
    );

    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    if !stale.is_empty() {
        let (count, aside) = (count(stale.len()), set_aside(&folder, &stale)?);
        print(&format!(
            "moved {count} to {}, as the plugin's read plan or name has changed\n\n",
            aside.display()
        ))?;
    }
    let mut example = None;
    let free = (1..).map(|n| folder.join(format!("{n:03}.json"))).filter(|file| !file.exists());
    for (place, ((capture, shown), file)) in added.iter().zip(free).enumerate() {
        let (read, exceptions) =
            (manifest.read.clone(), manifest.exceptions.iter().map(|it| json!(it)).collect());
        let name = manifest.name.clone();
        let case = Case { name, read, exceptions, capture: capture.clone() };
        write(&file, &(serde_json::to_string(&case)? + "\n"))?;
        let expected = file.with_extension("txt");
        // What a failing plugin shows is never to be expected.
        write(&expected, if shown.failed || shown.is_unresolved() { "" } else { &shown.text })?;
        if shown.is_unresolved() {
            example = Some(file.file_stem().unwrap_or_default().to_owned());
        }
        if place < MAX_PRINTED {
            print(&format!("{}\n{}\n", expected.display(), shown.text))?;
        }
    }
    let report = outcomes(recordings)?.map(|it| reads::report(manifest, &it)).unwrap_or_default();
    report.lines().try_for_each(|line| print(&format!("{}\n", Escaped(line))))?;
    print(&format!("added {} to {}\n", count(added.len()), folder.display()))?;
    let failed = added.iter().filter(|(_, shown)| shown.failed).count();
    ensure!(
        failed == 0,
        "the plugin failed on {}; mend it, then run `stackglot plugin test`",
        count(failed)
    );
    let next = example.map(|it| {
        format!(
            "; `stackglot plugin show {} {}` prints what was read for one",
            project.display(),
            it.display()
        )
    });
    ensure!(
        unresolved == 0,
        "the plugin resolved no frame of {}{}",
        count(unresolved),
        next.unwrap_or_default()
    );
    Ok(0)
}

/// Their author may have corrected them by hand, and the new plan may be a mistake.
fn set_aside(folder: &Path, files: &[PathBuf]) -> Result<PathBuf> {
    let mut names = (1..).map(|number| folder.join(format!("outdated-{number}")));
    let aside = names.find(|it| !it.exists()).unwrap_or_default();
    fs::create_dir(&aside).with_context(|| format!("cannot make {}", aside.display()))?;
    let both = files.iter().flat_map(|file| [file.clone(), file.with_extension("txt")]);
    for file in both.filter(|file| file.exists()) {
        fs::rename(&file, aside.join(file.file_name().unwrap_or_default()))
            .with_context(|| format!("cannot move {}", file.display()))?;
    }
    Ok(aside)
}

/// The best of each read, in all the JVMs that have ended in an orderly way. `None` if none has.
fn outcomes(recordings: &Path) -> Result<Option<Outcomes>> {
    let (files, mut all) = (files_in(recordings, "outcomes")?, Vec::new());
    for file in &files {
        all.extend(serde_json::from_str::<Outcomes>(&read_text(file)?)?);
    }
    all.sort();
    Ok((!files.is_empty()).then(|| all.into_iter().collect()))
}

/// Prints what the capture with this number holds.
pub(crate) fn show(project: &Path, number: &str) -> Result<()> {
    let number = number.trim_end_matches(".json").trim_end_matches(".txt");
    let file = project.join("captures").join(format!("{number:0>3}.json"));
    ensure!(file.is_file(), "there is no capture {}", file.display());
    let (case, recording) = Case::load(&file)?;
    print(&super::show::text(&case.name, &case.read, &recording))
}

/// Those that the plugin shows in a way that has not been `seen`; and how many are wholly unresolved, of which
/// it takes one.
fn new_captures(
    replayer: &Replayer,
    recordings: &Path,
    mut seen: HashSet<String>,
) -> Result<(Vec<(serde_json::Value, Shown)>, usize)> {
    let (mut total, mut owned, mut unresolved, mut added) = (0, 0, 0, Vec::new());
    let mut with_gaps = 0;
    for file in files_in(recordings, "jsonl")? {
        for line in BufReader::new(File::open(&file)?).lines().map_while(Result::ok) {
            // A JVM that was killed leaves half a line.
            let Ok(recording) = Recording::parse(&line) else { continue };
            total += 1;
            if !recording.methods.iter().any(|method| replayer.manifest().owns.method(method)) {
                continue;
            }
            owned += 1;
            let shown = replayer.show(&recording);
            unresolved += usize::from(shown.is_unresolved() && !shown.failed);
            with_gaps += usize::from(shown.has_unresolved);
            if (!shown.is_unresolved() || shown.failed || unresolved == 1)
                && seen.insert(shown.text.clone())
            {
                added.push((serde_json::from_str(&line)?, shown));
            }
        }
    }
    ensure!(
        total > 0,
        "nothing was captured; the command must run a JVM in which an exception is made, or `--on` must name another trigger"
    );
    ensure!(
        owned > 0,
        "none of the {total} captures has a frame that the plugin owns; check `owns` in plugin.toml"
    );
    // A runtime's own exceptions, as it starts, would crowd out the guest's.
    added.sort_by_key(|(_, it): &(_, Shown)| !(it.has_guest || it.is_unresolved() || it.failed));
    if added.len() > MAX_ADDED {
        notice(format!("one recording adds at most {MAX_ADDED} of its {}", count(added.len())));
        added.truncate(MAX_ADDED);
    }
    if with_gaps > 0 {
        print(&format!("{with_gaps} of {owned} different stacks have an unresolved frame\n\n"))?;
    }
    Ok((added, unresolved))
}

/// By the status files that the JVMs left beside their recordings.
fn slept_throughout(name: &str, recordings: &Path) -> Result<bool> {
    let statuses = files_in(recordings, "json")?;
    let slept = |file: &PathBuf| {
        let status =
            serde_json::from_str::<serde_json::Value>(&read_text(file).unwrap_or_default());
        status.is_ok_and(|status| status["plugins"][name]["awake"] == false)
    };
    // A JVM that was killed leaves a recording and no status.
    Ok(statuses.len() >= files_in(recordings, "jsonl")?.len() && statuses.iter().all(slept))
}

/// Replays every capture, and prints how each differs from what is expected.
pub(crate) fn test(wasm: &Path, project: &Path, accept: bool) -> Result<i32> {
    crate::tool::show_whole_logs();
    let replayer = Replayer::start(wasm)?;
    let files = files_in(&project.join("captures"), "json")?;
    let project = project.display();
    ensure!(
        !files.is_empty(),
        "there are no captures; run `stackglot plugin record {project} -- COMMAND`"
    );

    let (mut changed, mut failed, mut stale) = (0, 0, 0);
    for file in &files {
        let (case, recording) = Case::load(file)?;
        stale += usize::from(!case.was_taken_for(replayer.manifest()));
        let shown = replayer.show(&recording);
        if shown.failed {
            failed += 1;
            print(&format!("{}: the plugin failed\n", file.display()))?;
            continue;
        }
        let expected_file = file.with_extension("txt");
        let expected = read_expected(&expected_file)?;
        if expected == shown.text {
            continue;
        }
        if shown.is_unresolved() && (accept || expected.is_empty()) {
            failed += 1;
            print(&format!(
                "{}: the plugin resolves no frame; mend it, or delete the capture\n{}\n",
                file.display(),
                shown.text
            ))?;
            continue;
        }
        changed += 1;
        let diff = TextDiff::from_lines(&expected, &shown.text);
        let label = format!("{} (expected)", expected_file.display());
        print(&format!("{}\n", diff.unified_diff().header(&label, "(now)")))?;
        if accept {
            write(&expected_file, &shown.text)?;
        }
    }

    let (same, verb) =
        (files.len() - changed - failed, if accept { "accepted" } else { "changed" });
    print(&format!(
        "{}: {same} as expected, {changed} {verb}, {failed} failed\n",
        count(files.len())
    ))?;
    if stale > 0 {
        notice(format!(
            "the plugin's read plan or name has changed since {}, which cannot test the new one; record again",
            count(stale)
        ));
    } else if changed > 0 && !accept {
        notice(format!(
            "if the new frames are right, run `stackglot plugin test {project} --accept`"
        ));
    }
    Ok(i32::from(failed > 0 || changed > 0 && !accept))
}

/// As an editor or git may have left it. A missing file expects nothing.
fn read_expected(file: &Path) -> Result<String> {
    let text = match read_text(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.with_context(|| format!("cannot read {}", file.display()))?,
    };
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    Ok(lines.map(|line| format!("{}\n", Escaped(line))).collect())
}

fn read_text(file: &Path) -> io::Result<String> {
    fs::read_to_string(file).map(|text| text.trim_start_matches('\u{feff}').to_owned())
}

fn write(file: &Path, text: &str) -> Result<()> {
    fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
}

/// In order of name. A missing folder has none.
fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let files = fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<_> = files.with_context(|| format!("cannot read {}", folder.display()))?;
    files.retain(|file| file.extension().is_some_and(|end| end == extension));
    files.sort();
    Ok(files)
}

fn count(captures: usize) -> String {
    format!("{captures} capture{}", if captures == 1 { "" } else { "s" })
}
