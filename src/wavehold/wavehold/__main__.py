from wavehold.cli.app import main

main()
