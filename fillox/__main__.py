"""`python -m fillox` is the `fillox` command."""

from fillox._cli.main import main

if __name__ == "__main__":
    main(prog_name="fillox")
