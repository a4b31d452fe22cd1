package dev.ironscope.boot

import dev.ironscope.ThreadPoolCoroutineScope
import kotlinx.coroutines.launch
import org.slf4j.LoggerFactory
import org.springframework.beans.factory.DisposableBean
import org.springframework.boot.ApplicationRunner
import org.springframework.boot.autoconfigure.SpringBootApplication
import org.springframework.boot.runApplication
import org.springframework.context.annotation.Bean
import java.time.Duration

private val logger = LoggerFactory.getLogger("imports")

@SpringBootApplication(proxyBeanMethods = false)
internal class Application {
    /** Spring closes a `Closeable` bean by itself, which cancels its jobs. */
    @Bean
    fun imports() = ThreadPoolCoroutineScope(2, "imports")

    /** Lets them finish instead. Spring destroys this bean before the one that it depends on. */
    @Bean
    fun drainImports(imports: ThreadPoolCoroutineScope) = DisposableBean {
        logger.info("Waiting for imports")
        logger.info("{}", imports.shutdownBlocking(Duration.ofSeconds(20)))
    }

    @Bean
    fun importStandardInput(imports: ThreadPoolCoroutineScope) = ApplicationRunner {
        imports.launch {
            logger.info("Importing")
            val lines = imports.offload { generateSequence(::readlnOrNull).count() }
            logger.info("Imported {} lines", lines)
        }
    }
}

/** Counts the lines of its standard input, and runs until it is stopped. */
public fun main(args: Array<String>) {
    // Workers are daemon threads, and there is no web server to keep the JVM alive.
    runApplication<Application>(*args) { isKeepAlive = true }
}
