//! The readers on containers that are made here: whole, cut short and damaged.

use std::io::{Cursor, Write};

use proptest::prelude::*;
use zip::write::SimpleFileOptions;

use super::bytes::Bytes;
use super::{ImageKind, fatbin, unpack_all};

#[derive(Clone, Debug)]
struct Entry {
    kind: ImageKind,
    arch: u32,
    /// It is 0 for none, 1 for LZ4 and 2 for zstd.
    packing: u8,
    bytes: Vec<u8>,
}

fn fatbins() -> impl Strategy<Value = Vec<Vec<Entry>>> {
    let kind = prop_oneof![Just(ImageKind::Cubin), Just(ImageKind::Ptx)];
    let entry = (kind, 70..125u32, 0..3u8, prop::collection::vec(0..4u8, 1..300));
    let entry = entry.prop_map(|(kind, arch, packing, bytes)| Entry { kind, arch, packing, bytes });
    prop::collection::vec(prop::collection::vec(entry, 1..4), 1..4)
}

fn entry_bytes(Entry { kind, arch, packing, bytes }: &Entry, stated_size: u64) -> Vec<u8> {
    let (flags, packed): (u64, _) = match packing {
        0 => (0, bytes.clone()),
        1 => (0x2000, lz4_flex::block::compress(bytes)),
        _ => (0x8000, zstd::bulk::compress(bytes, 1).unwrap()),
    };
    let mut head = vec![0; 64];
    let fields: [(usize, &[u8]); 7] = [
        (0, &[if *kind == ImageKind::Ptx { 1 } else { 2 }]),
        (4, &[64]),
        (8, &(packed.len() as u64).to_le_bytes()),
        (16, &(packed.len() as u32).to_le_bytes()),
        (28, &arch.to_le_bytes()),
        (40, &flags.to_le_bytes()),
        (56, &stated_size.to_le_bytes()),
    ];
    for (offset, value) in fields {
        head[offset..][..value.len()].copy_from_slice(value);
    }
    [head, packed].concat()
}

fn fatbin_of(entries: Vec<u8>) -> Vec<u8> {
    [fatbin::MAGIC, &[1, 0, 16, 0], &(entries.len() as u64).to_le_bytes(), &entries].concat()
}

fn fatbin_bytes(entries: &[Entry]) -> Vec<u8> {
    fatbin_of(entries.iter().flat_map(|entry| entry_bytes(entry, entry.bytes.len() as u64)).collect())
}

fn archive(members: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = b"!<arch>\n".to_vec();
    for member in members {
        writeln!(bytes, "{:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`", "k.o/", 0, 0, 0, 644, member.len()).unwrap();
        bytes.extend(member);
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    }
    bytes
}

fn zip(members: &[Vec<u8>]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(vec![]));
    for (index, member) in members.iter().enumerate() {
        zip.start_file(format!("lib/{index}"), SimpleFileOptions::default()).unwrap();
        zip.write_all(member).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// The fatbins one after another, in an archive, in a wheel, and in an archive in a wheel.
fn containers(fatbins: &[Vec<Entry>]) -> [Vec<u8>; 4] {
    let members: Vec<_> = fatbins.iter().map(|entries| fatbin_bytes(entries)).collect();
    [members.join(&[0u8; 3][..]), archive(&members), zip(&members), zip(&[archive(&members)])]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_image_is_read_back_from_every_container(fatbins in fatbins()) {
        let all = containers(&fatbins);
        let read = fatbin::read_all(&Bytes::held(all[0].clone())).unwrap();
        prop_assert_eq!(Vec::from_iter(read.iter().map(Vec::len)), Vec::from_iter(fatbins.iter().map(Vec::len)));
        for (image, entry) in read.iter().flatten().zip(fatbins.iter().flatten()) {
            prop_assert_eq!((image.kind, image.arch.number, &image.unpack().unwrap()), (entry.kind, entry.arch, &entry.bytes));
        }
        for container in all {
            prop_assert_eq!(unpack_all(&container).unwrap(), fatbins.iter().map(Vec::len).sum::<usize>());
        }
    }

    #[test]
    fn a_container_that_is_cut_never_passes_for_the_whole(fatbins in fatbins(), place in any::<prop::sample::Index>()) {
        for container in containers(&fatbins) {
            // The last byte of an archive may be padding.
            let cut = &container[..place.index(container.len() - 1)];
            prop_assert!(unpack_all(cut).unwrap_or(0) < unpack_all(&container).unwrap());
        }
    }

    #[test]
    fn damage_gives_an_error_or_no_more_images_than_there_were(
        fatbins in fatbins(),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6),
    ) {
        for mut container in containers(&fatbins) {
            let whole = unpack_all(&container).unwrap();
            for (place, byte) in &damage {
                *place.get_mut(&mut container) = *byte;
            }
            prop_assert!(unpack_all(&container).unwrap_or(0) <= whole);
        }
    }
}

#[test]
fn what_claims_to_unpack_without_bound_is_refused_unread() {
    let entry = Entry { kind: ImageKind::Cubin, arch: 90, packing: 2, bytes: vec![0; 100] };
    let error = unpack_all(&fatbin_of(entry_bytes(&entry, 1 << 50))).unwrap_err();
    assert!(error.message().contains("would unpack to 1073741824 MB"), "{error}");

    let mut wheel = zip(&[fatbin_bytes(&[entry])]);
    let size = memchr::memmem::rfind(&wheel, b"PK\x01\x02").unwrap() + 24;
    wheel[size..][..4].copy_from_slice(&(3u32 << 30).to_le_bytes());
    assert!(unpack_all(&wheel).unwrap_err().message().contains("would unpack to 3072 MB"));
    wheel[size..][..4].copy_from_slice(&30u32.to_le_bytes());
    assert!(unpack_all(&wheel).unwrap_err().message().contains("cut short or damaged"));
}

#[test]
fn containers_within_their_like_are_not_entered() {
    let fatbin = fatbin_bytes(&[Entry { kind: ImageKind::Ptx, arch: 90, packing: 0, bytes: vec![1] }]);
    assert_eq!(unpack_all(&zip(&[fatbin.clone(), zip(std::slice::from_ref(&fatbin))])), Ok(1));
    assert_eq!(unpack_all(&archive(&[fatbin.clone(), archive(&[fatbin])])), Ok(1));
}
