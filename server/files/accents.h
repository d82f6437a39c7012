/* macOS spells an accented letter in a file's name as the letter and then its accents. */
#ifndef SERVER_FILES_ACCENTS_H
#define SERVER_FILES_ACCENTS_H

/* A text grows at most so many times. */
#define ACCENTS_GROWTH 4

/* Unicode's form D, for Latin, Greek, Cyrillic, kana and Hangul. All other bytes are copied. */
void accents_decompose(const char *text, char *decomposed);

#endif
