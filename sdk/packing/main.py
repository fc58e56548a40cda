import argparse
from pathlib import Path

from . import npm, wheel
from .binary import Binary, UnknownBinary
from .release import Release


def main() -> None:
    parser = argparse.ArgumentParser(prog="sdk/pack", description="Wraps built binaries as wheels and npm tarballs.")
    parser.add_argument(
        "--binary", type=Path, required=True, action="extend", nargs="+", metavar="FILE", help="one for each platform"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--quick", action="store_true", help="do not compress")
    options = parser.parse_args()
    try:
        binaries = [Binary.read(path) for path in options.binary]
    except (OSError, UnknownBinary) as error:
        parser.error(str(error))
    platforms = [f"{binary.system}-{binary.cpu}" for binary in binaries]
    for platform in platforms:
        if platforms.count(platform) > 1:
            parser.error(f"two of the binaries are for {platform}")

    release = Release.read(level=0 if options.quick else 6)
    options.out.mkdir(parents=True, exist_ok=True)
    wheels = [wheel.write(binary, release, options.out) for binary in binaries]
    for path in *wheels, *npm.write(binaries, release, options.out):
        print(f"{path} ({path.stat().st_size / 1e6:.2f} MB)")
