"""The `rlx motions` commands."""

import typer


def register(app: typer.Typer) -> None:
    """Adds `motions` to the program."""
    motions = typer.Typer(help="Inspect, convert and download G1 motion files.", no_args_is_help=True)

    @motions.command()
    def info(path: str) -> None:
        """Show the clips in a file, folder or glob."""
        from . import ReadOptions, read_motions

        for motion in read_motions(path, ReadOptions()):
            typer.echo(f"{motion.name}: {len(motion.qpos)} frames at {motion.fps:g} fps")

    app.add_typer(motions, name="motions")
