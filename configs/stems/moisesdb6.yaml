# The six stems of MoisesDB. For five, leave out the guitar; for four, the piano too.
base: blstm
model: {sources: 6}
data: {stems: [vocals, drums, bass, piano, guitar, other]}
