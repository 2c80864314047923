"""`bumpbench clean`."""

from typing import Annotated

from typer import Option


def command(
    base: Annotated[bool, Option("--base", help="Also remove the image that base-image made.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Remove the images, environments and downloads that bumpbench made. Run folders stay."""
    from bumpbench.images.cleaning import remove_files, remove_images
    from bumpbench.images.errors import EngineError
    from bumpbench.images.sizes import gigabytes
    from bumpbench.reports.view.figures import counted

    verb = "Would remove" if dry_run else "Removed"
    try:
        images = remove_images(base, dry_run)
    except EngineError as error:
        print(f"No images were looked at: {error}.")
    else:
        in_use = f" ({images.in_use} more are in use, and stay)" if images.in_use else ""
        print(f"{verb} {counted(images.count, 'image')}{in_use}.")
    files = remove_files(dry_run)
    where = f" from {files.folder}" if files.folder else ""
    print(f"{verb} {gigabytes(files.size)} of environments and downloads{where}.")
    if files.scratch:
        print(f"That includes {counted(files.scratch, 'scratch folder')} that a killed run left.")
