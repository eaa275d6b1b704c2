//! The programs in `fixtures/zio`, and the samples in the pages about Zio.
//!
//! The top-level forms run one by one, and the comments after each say what it must do: `; => TEXT` is its value,
//! `; prints: TEXT` a line of its output, and `; error: TEXT` a part of the report of its error. `;; file: PATH` starts
//! another file, and `;; input: TEXT` is a line of input. In a fixture, `;; --- NAME` starts the next program.

use std::fs;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use autolive_syntax::zio;
use autolive_zio::{BufferHost, Context, FileLoader};

use crate::support::{deep, repository};

/// Only there to fail a program that would hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// Describes each form that does not do as its comments say.
fn faults(sample: &str) -> String {
    let (host, mut files) = (Arc::new(BufferHost::default()), sample.split(";; file: "));
    let text = files.next().unwrap();
    files.map(|file| file.split_once('\n').unwrap()).for_each(|(path, text)| host.add_file(path, text));
    marked(text, ";; input:").for_each(|line| host.add_input(&format!("{line}\n")));
    let mut context = Context::new(host.clone());
    context.set_loader(FileLoader { roots: vec!["/".into()] });
    autolive_offload::attach(&mut context);
    let (handle, (_running, ended)) = (context.handle(), mpsc::channel::<()>());
    std::thread::spawn(move || {
        while ended.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            handle.interrupt();
        }
    });

    let parse = zio::parse(text);
    assert_eq!(parse.errors, [], "{text}");
    let forms = Vec::from_iter(parse.root().nodes().map(|form| form.range()));
    let ends = forms.iter().skip(1).map(|next| next.start().into()).chain([text.len()]);
    let mut faults = String::new();
    for (&form, end) in forms.iter().zip(ends) {
        let (form, comments) = (&text[form], &text[form.end().into()..end]);
        let outcome = context.eval_printed(form).map_err(|error| format!("{}: {error}", error.kind));
        let output = host.take_output();
        let is_as_marked = match (&outcome, marked(comments, "; error:").next()) {
            (Ok(value), None) => marked(comments, "; =>").all(|expected| expected == value),
            (Err(report), Some(part)) => report.contains(part),
            _ => false,
        };
        if !is_as_marked || !output.lines().map(str::trim).eq(marked(comments, "; prints:")) {
            faults += &format!("{form}{}\n  gave {outcome:?}, and printed {output:?}\n", comments.trim_end());
        }
    }
    faults
}

fn marked<'a>(text: &'a str, marker: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| Some(line.trim_start().strip_prefix(marker)?.trim()))
}

fn check<'a>(samples: impl Iterator<Item = &'a str>) {
    let reports = samples.map(|sample| (sample.lines().next().unwrap(), deep(|| faults(sample)))).collect::<Vec<_>>();
    let failures = reports.iter().filter(|(_, faults)| !faults.is_empty());
    let failures = String::from_iter(failures.map(|(title, faults)| format!("{title}\n{faults}")));
    assert!(!reports.is_empty() && failures.is_empty(), "{failures}");
}

#[test]
fn fixtures_do_as_their_comments_say() {
    let files = fs::read_dir(repository().join("fixtures/zio")).unwrap().map(|entry| entry.unwrap().path());
    let text = String::from_iter(files.filter(|path| path.is_file()).map(|path| fs::read_to_string(path).unwrap()));
    let starts = Vec::from_iter(text.match_indices(";; --- ").map(|(at, _)| at).chain([text.len()]));
    check(starts.windows(2).map(|pair| &text[pair[0]..pair[1]]));
}

#[test]
fn samples_in_the_manual_do_as_their_comments_say() {
    for page in ["zio", "libraries", "models", "kernels", "learning"] {
        let text = fs::read_to_string(repository().join(format!("docs/{page}.md"))).unwrap();
        check(text.split("```zio\n").skip(1).map(|rest| rest.split("```").next().unwrap()));
    }
}
