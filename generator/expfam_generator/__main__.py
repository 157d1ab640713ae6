"""`python -m expfam_generator` is the `expfam` command."""

from expfam_generator.command.cli import main

if __name__ == "__main__":
    main()
