//! Python's wheels, and other zip files. Their binaries are unpacked into temporary files, and those are mapped.

use std::io::{self, BufWriter, Cursor, Read};

use zip::ZipArchive;

use super::bytes::{Bytes, refuse_expansion};
use super::containers::{self, Contents, Format, Place, START_SIZE};
use crate::support::diagnostic::{Error, Result};
use crate::support::pool;
use crate::support::process::scratch;

type Zip<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// A member that may hold device code.
struct Member<'a> {
    index: usize,
    place: Place<'a>,
    size: u64,
}

pub fn read(place: &Place, bytes: &Bytes) -> Result<Contents> {
    let mut zip = ZipArchive::new(Cursor::new(bytes.get())).map_err(|error| place.damaged(error))?;
    let mut contents = Contents::default();
    let mut members = vec![];
    for index in 0..zip.len() {
        match binary_member(&mut zip, index, place) {
            Ok(member) => members.extend(member),
            Err(error) => contents.faults.push(error),
        }
    }
    let size = members.iter().fold(0, |sum: u64, member| sum.saturating_add(member.size));
    refuse_expansion(bytes.get().len(), size).map_err(|why| Error::input(why).at(place.file, None))?;
    for read in pool::map(&members, |member| containers::read_unpacked(&member.place, unpack(zip.clone(), member)?)) {
        contents.add(read);
    }
    Ok(contents)
}

fn binary_member<'a>(zip: &mut Zip, index: usize, place: &Place<'a>) -> Result<Option<Member<'a>>> {
    let name = zip.name_for_index(index).and_then(|name| name.ok()).unwrap_or_default();
    let place = place.inside(&name);
    let entry = zip.by_index(index).map_err(|error| place.damaged(error))?;
    let (size, mut start) = (entry.size(), vec![]);
    entry.take(START_SIZE).read_to_end(&mut start).map_err(|error| place.damaged(error))?;
    Ok(match Format::of(&start) {
        Some(Format::Cubin | Format::Fatbin | Format::HostElf | Format::Archive) => Some(Member { index, place, size }),
        Some(Format::Zip | Format::Foreign(_)) | None => None,
    })
}

fn unpack(mut zip: Zip, member: &Member) -> Result<Bytes> {
    let entry = zip.by_index(member.index).map_err(|error| member.place.damaged(error))?;
    let file = scratch::nameless_file()?;
    let mut writer = BufWriter::with_capacity(1 << 20, &file);
    // The byte after the last makes the reader test its checksum, or shows that the size was a lie.
    let copied = io::copy(&mut entry.take(member.size.saturating_add(1)), &mut writer);
    match copied.and_then(|size| io::Write::flush(&mut writer).map(|()| size)) {
        Ok(size) if size == member.size => Bytes::of_unpacked(&file).map_err(|error| scratch::unusable(&error)),
        Ok(_) => Err(member.place.damaged("it does not unpack to the size that it states")),
        Err(error) if error.raw_os_error().is_some() => Err(scratch::unusable(&error)),
        Err(error) => Err(member.place.damaged(error)),
    }
}
