//! Targets that take source text.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use autolive_base::{Content, Database, Db, Diagnostic};
use autolive_image::Build;
use autolive_syntax::{Edit, auto, zio};

pub(crate) fn parse_auto(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let fresh = auto::parse(text);
    assert_eq!(fresh.tree.to_string(), text);
    // As if a character in the middle had just been typed.
    let middle = text.floor_char_boundary(text.len() / 2);
    let before = [&text[..middle], &text[text.ceil_char_boundary((middle + 1).min(text.len()))..]].concat();
    let again = auto::reparse(&auto::parse(&before), &before, text);
    assert!(again.tree == fresh.tree && again.errors == fresh.errors);
}

pub(crate) fn parse_zio(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    assert_eq!(zio::parse(text).tree.to_string(), text);
}

pub(crate) fn format(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let ink =
        |text: &str| String::from_iter(text.chars().filter(|&it| !it.is_whitespace() && !",\u{feff}".contains(it)));
    for format in [auto::format, zio::format] {
        let Ok(edits) = format(text) else { continue };
        let formatted = Edit::apply(text, &edits);
        assert_eq!(ink(&formatted), ink(text));
        assert_eq!(format(&formatted), Ok(Vec::new()), "{formatted:?}");
    }
}

/// Each text is an edit of the one before, which spares checking the prelude again.
pub(crate) fn check(input: &[u8]) {
    static DATABASES: Mutex<[Option<Database>; 2]> = Mutex::new([None, None]);
    let Ok(text) = str::from_utf8(input) else { return };
    let is_zio = text.starts_with(['(', ';']);
    let (entry, mut databases) = (Path::new(if is_zio { "/main.zio" } else { "/main.at" }), DATABASES.lock().unwrap());
    let kept = &mut databases[usize::from(is_zio)];
    kept.take_if(|db| db.changes() > 1000);
    let db = kept.get_or_insert_with(|| Database::new(Arc::new(Vec::<(PathBuf, String)>::new()), entry));
    db.set_content(db.file(entry), Content::text(text));
    let is_sound = !autolive_image::check(db).iter().any(Diagnostic::is_error);
    assert!(is_zio || !is_sound || autolive_image::image(db, Build::Live).is_ok(), "it is sound, yet not built");
}
