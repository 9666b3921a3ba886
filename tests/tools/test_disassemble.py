import struct

from harness import error_of, npuvae


def write_stream(path, *instructions):
    words = [word for instruction in instructions for word in instruction]
    header = [0x06040100, 0x108, len(instructions), 16 + 4 * len(words)]
    path.write_bytes(struct.pack(f"<{4 + len(words)}I", *header, *words))
    return path


def test_it_names_the_registers(tmp_path):
    stream = write_stream(
        tmp_path / "stream.bin",
        [0, 0, 0x061C0010, 0, 2, 24],
        [0, 0, 0x0001D214, 0, 0x80000000, 24],
        [3, 0, 0x00232000, 0, 1, 3, 28],
        [0x80, 16, 0x00020001, 0x01010100],
    )
    assert npuvae("disassemble", stream).stdout.splitlines() == [
        "      16  write 0x061c0010 0x2  ; memtile (3,1) lock 1",
        "      40  write 0x0001d214 0x80000000  ; shim (0,0) MM2S 0 queue",
        "      64  mask-write 0x00232000 0x1 mask 0x3  ; a register that npuvae does not use",
        "      92  await-token shim (2,0) MM2S 1 columns 1",
    ]


def test_a_bundle_is_its_streams(tiny_bundle):
    alone = npuvae("disassemble", tiny_bundle / "insts/0000.bin").stdout
    assert npuvae("disassemble", tiny_bundle).stdout == "; run 0\n" + alone


def test_it_refuses_what_is_no_stream(tiny_model, tmp_path):
    assert "not a TXN" in error_of("disassemble", tiny_model)
    assert "unknown opcode 0x7f" in error_of("disassemble", write_stream(tmp_path / "s", [0x7F]))
